//! Parses and evaluates subscription filters, which select messages by their attributes.

use winnow::{
    ModalResult, Parser,
    ascii::multispace0,
    combinator::{alt, cut_err, delimited, eof, fail, not, opt, preceded, repeat, terminated},
    error::{ContextError, ErrMode, StrContext::Label},
    token::{any, none_of, one_of, take, take_while},
};

use super::limits::MAX_FILTER_BYTES;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Filter {
    text: String,
    root: Expression,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FilterError {
    #[error("the filter is {0} bytes long, and the limit is {MAX_FILTER_BYTES}")]
    TooLong(usize),
    #[error("expected {expected} at character {column} of the filter")]
    Syntax { expected: &'static str, column: usize },
}

impl Filter {
    /// Parses `text`. An empty filter matches every message.
    pub fn parse(text: &str) -> Result<Self, FilterError> {
        // The limit also bounds how deep the parser recurses.
        if text.len() > MAX_FILTER_BYTES {
            return Err(FilterError::TooLong(text.len()));
        }
        let end = require_match("the end (mixing AND with OR takes parentheses)", eof);
        let filter =
            alt((eof.value(Expression::All(Vec::new())), terminated(parse_expression, end)));
        let root = preceded(multispace0, filter).parse(text).map_err(|error| {
            let expected = match error.inner().context().next() {
                Some(Label(expected)) => expected,
                _ => "a condition",
            };
            let column =
                text.char_indices().take_while(|&(offset, _)| offset < error.offset()).count() + 1;
            FilterError::Syntax { expected, column }
        })?;
        Ok(Self { text: text.to_owned(), root })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// `attribute` looks up the value of one of the message's attributes.
    pub fn matches_attributes<'v>(&self, attribute: impl Fn(&str) -> Option<&'v str>) -> bool {
        self.root.evaluate_on(&attribute)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Expression {
    Has(String),
    Equals(String, String),
    HasPrefix(String, String),
    Not(Box<Expression>),
    All(Vec<Expression>),
    Any(Vec<Expression>),
}

impl Expression {
    fn evaluate_on<'v>(&self, attribute: &impl Fn(&str) -> Option<&'v str>) -> bool {
        match self {
            Self::Has(key) => attribute(key).is_some(),
            Self::Equals(key, value) => attribute(key) == Some(value),
            Self::HasPrefix(key, prefix) => {
                attribute(key).is_some_and(|value| value.starts_with(prefix))
            }
            Self::Not(inner) => !inner.evaluate_on(attribute),
            Self::All(terms) => terms.iter().all(|term| term.evaluate_on(attribute)),
            Self::Any(terms) => terms.iter().any(|term| term.evaluate_on(attribute)),
        }
    }

    fn into_negation(self) -> Self {
        Self::Not(Box::new(self))
    }
}

type ParseError = ErrMode<ContextError>;

fn parse_expression(input: &mut &str) -> ModalResult<Expression> {
    let first = parse_term(input)?;
    for (operator, join) in [("AND", Expression::All as fn(_) -> _), ("OR", Expression::Any)] {
        let mut terms: Vec<_> =
            repeat(0.., preceded(match_keyword(operator), parse_term)).parse_next(input)?;
        if !terms.is_empty() {
            terms.insert(0, first);
            return Ok(join(terms));
        }
    }
    Ok(first)
}

fn parse_term(input: &mut &str) -> ModalResult<Expression> {
    let is_negated =
        opt(alt((match_keyword("NOT"), match_symbol("-")))).parse_next(input)?.is_some();
    let close = require_match("`)` (mixing AND with OR takes parentheses)", match_symbol(")"));
    let operand = alt((
        delimited(match_symbol("("), parse_expression, close),
        parse_has_prefix,
        parse_attribute_test,
    ));
    let operand = require_match("`attributes`, `hasPrefix` or `(`", operand).parse_next(input)?;
    Ok(if is_negated { operand.into_negation() } else { operand })
}

fn parse_attribute_test(input: &mut &str) -> ModalResult<Expression> {
    let operator = require_match(
        "`=` or `!=`",
        alt((match_symbol("=").value(false), match_symbol("!=").value(true))),
    );
    let comparison = (parse_key, operator, parse_value).map(|(name, is_negated, text)| {
        let equals = Expression::Equals(name, text);
        if is_negated { equals.into_negation() } else { equals }
    });
    let has = preceded(match_symbol(":"), parse_key).map(Expression::Has);
    let test = require_match("`.` or `:`", alt((has, preceded(match_symbol("."), comparison))));
    preceded(match_keyword("attributes"), test).parse_next(input)
}

fn parse_has_prefix(input: &mut &str) -> ModalResult<Expression> {
    let open = require_match(
        "`(attributes.`",
        (match_symbol("("), match_keyword("attributes"), match_symbol(".")),
    );
    (
        match_keyword("hasPrefix"),
        open,
        parse_key,
        require_match("`,`", match_symbol(",")),
        parse_value,
        require_match("`)`", match_symbol(")")),
    )
        .map(|(_, _, key, _, prefix, _)| Expression::HasPrefix(key, prefix))
        .parse_next(input)
}

fn parse_key(input: &mut &str) -> ModalResult<String> {
    let bare = terminated(take_while(1.., is_bare_key_character), multispace0).map(str::to_owned);
    require_match("an attribute's key", alt((bare, parse_quoted_string))).parse_next(input)
}

fn parse_value(input: &mut &str) -> ModalResult<String> {
    require_match("a value in double quotes", parse_quoted_string).parse_next(input)
}

fn parse_quoted_string(input: &mut &str) -> ModalResult<String> {
    let character =
        alt((preceded('\\', require_match("an escape sequence", parse_escape)), none_of('"')));
    delimited('"', repeat(0.., character), require_match("a closing quote", match_symbol("\"")))
        .parse_next(input)
}

fn parse_escape(input: &mut &str) -> ModalResult<char> {
    if input.starts_with(|c: char| c.is_digit(8)) {
        return parse_code_point(3, 8).parse_next(input);
    }
    match any.parse_next(input)? {
        literal @ ('"' | '\'' | '\\' | '`' | '?') => Ok(literal),
        'a' => Ok('\x07'),
        'b' => Ok('\x08'),
        'f' => Ok('\x0c'),
        'n' => Ok('\n'),
        'r' => Ok('\r'),
        't' => Ok('\t'),
        'v' => Ok('\x0b'),
        'x' | 'X' => parse_code_point(2, 16).parse_next(input),
        'u' => parse_code_point(4, 16).parse_next(input),
        'U' => parse_code_point(8, 16).parse_next(input),
        _ => fail.parse_next(input),
    }
}

fn parse_code_point<'i>(digits: usize, radix: u32) -> impl Parser<&'i str, char, ParseError> {
    take(digits)
        .verify(move |digits: &str| digits.chars().all(|c| c.is_digit(radix)))
        .verify_map(move |digits| char::from_u32(u32::from_str_radix(digits, radix).ok()?))
}

fn is_bare_key_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

fn match_keyword<'i>(keyword: &'static str) -> impl Parser<&'i str, (), ParseError> {
    (keyword, not(one_of(|c: char| c.is_ascii_alphanumeric() || c == '_')), multispace0).void()
}

fn match_symbol<'i>(symbol: &'static str) -> impl Parser<&'i str, (), ParseError> {
    (symbol, multispace0).void()
}

/// Disables backtracking: if `parser` fails, the syntax error reports `description` as expected.
fn require_match<'i, T>(
    description: &'static str,
    parser: impl Parser<&'i str, T, ParseError>,
) -> impl Parser<&'i str, T, ParseError> {
    cut_err(parser).context(Label(description))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn matches_fixture(filter: &str) -> bool {
        let attributes = [("type", "paid"), ("my-key", ""), ("a b", "\"é\\\n")];
        let filter = Filter::parse(filter).unwrap();
        filter.matches_attributes(|key| {
            attributes.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
        })
    }

    #[test]
    fn filter_matches_by_attribute() {
        for filter in [
            "",
            "attributes:type",
            " attributes.type = \"paid\" ",
            "attributes.my-key=\"\"",
            "attributes.absent != \"x\"",
            "hasPrefix(attributes.type, \"pa\")",
            "NOT hasPrefix(attributes.absent, \"\")",
            r#"attributes."a b" = "\"\u00e9\134\x0a""#,
            "-attributes:absent AND attributes:type AND attributes:my-key",
            "NOT attributes:type OR attributes:type",
            "attributes:type AND (attributes:absent OR NOT(attributes:other))",
        ] {
            assert!(matches_fixture(filter), "{filter}");
        }
        for filter in [
            "attributes:Type",
            "attributes.type = \"Paid\"",
            "attributes.type != \"paid\"",
            "hasPrefix(attributes.type, \"aid\")",
            "NOT attributes:type AND attributes:absent",
        ] {
            assert!(!matches_fixture(filter), "{filter}");
        }
    }

    #[test]
    fn syntax_outside_the_grammar_is_rejected() {
        for filter in [
            "attributes:a AND attributes:b OR attributes:c",
            "attributes:a and attributes:b",
            "\"paid\" = attributes.type",
            "attributes.a = attributes.b",
            "attributes.a",
            "attributes:a AND \"b\"",
            "attributes:\\u307F",
            "attributes.a = \"\\q\"",
            "attributes.a = \"open",
            "hasSuffix(attributes.a, \"x\")",
            "NOTattributes:a",
            "data = \"x\"",
            "(attributes:a",
        ] {
            assert!(Filter::parse(filter).is_err(), "{filter}");
        }
    }

    #[test]
    fn error_names_the_expected_token_and_column() {
        let error = Filter::parse("attributes.type = paid").unwrap_err().to_string();
        assert_eq!(error, "expected a value in double quotes at character 19 of the filter");
        let parse_with_length =
            |bytes: usize| Filter::parse(&format!("{:a<bytes$}", "attributes:"));
        assert!(parse_with_length(256).is_ok());
        assert_eq!(parse_with_length(257), Err(FilterError::TooLong(257)));
        assert!(Filter::parse(&"(".repeat(256)).is_err());
    }

    proptest! {
        #[test]
        fn negation_inverts_any_valid_filter(
            text in r#"(attributes[:.]|type|hasPrefix|NOT | AND | OR |!?=|"paid"|[-(),"\\é ]|\\u|\\1){1,12}"#
        ) {
            if !text.trim().is_empty() && Filter::parse(&text).is_ok() {
                prop_assert_ne!(matches_fixture(&text), matches_fixture(&format!("NOT ({text})")));
            }
        }
    }
}
