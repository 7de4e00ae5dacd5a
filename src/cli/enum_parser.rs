//! Argument parsers for the enums of lower modules, which do not depend on clap.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::{EnumMessage, VariantArray};

/// Accepts the names of `Enum`'s variants, and shows their doc comments in `--help`.
pub fn build_enum_parser<Enum>() -> impl TypedValueParser<Value = Enum>
where
    Enum: VariantArray + EnumMessage + Copy + Into<&'static str> + Send + Sync,
    Enum: std::str::FromStr<Err = strum::ParseError>,
{
    let values = Enum::VARIANTS.iter().map(|&variant| {
        let value = PossibleValue::new(variant.into());
        match variant.get_documentation() {
            Some(documentation) => value.help(documentation.trim().replace('\n', " ")),
            None => value,
        }
    });
    PossibleValuesParser::new(values).try_map(|name| name.parse::<Enum>())
}
