//! Validates data in Avro's binary encoding, with an explicit stack so that any depth is valid.

use super::avro::{AvroSchema, Field, Kind, ROOT_TYPE, TypeIndex};

// Nulls and records occupy no bytes, so the size of the data does not bound the work by itself.
const BASE_STEP_LIMIT: usize = 1 << 20;
const STEP_LIMIT_PER_BYTE: usize = 16;
const MAX_DEPTH: usize = 1 << 20;

/// A part of the value that remains to be read.
enum Step<'a> {
    Value(TypeIndex),
    Fields(&'a [Field]),
    /// The rest of an array or map, of which `remaining_count` items are in the current block.
    Items {
        item_type: TypeIndex,
        has_keys: bool,
        remaining_count: u64,
    },
}

struct Validator<'a> {
    schema: &'a AvroSchema,
    data: &'a [u8],
    stack: Vec<Step<'a>>,
}

pub fn validate_data(schema: &AvroSchema, data: &[u8]) -> Result<(), String> {
    let step_limit = BASE_STEP_LIMIT + STEP_LIMIT_PER_BYTE * data.len();
    let mut validator = Validator { schema, data, stack: vec![Step::Value(ROOT_TYPE)] };
    let mut step_count = 0;
    while let Some(step) = validator.stack.pop() {
        step_count += 1;
        if step_count > step_limit || validator.stack.len() > MAX_DEPTH {
            return Err(format!(
                "the value exceeds the limit of {step_limit} decoding steps or {MAX_DEPTH} levels"
            ));
        }
        validator.read_step(step)?;
    }
    match validator.data.len() {
        0 => Ok(()),
        byte_count => Err(format!("{byte_count} trailing bytes follow the value")),
    }
}

impl<'a> Validator<'a> {
    fn read_step(&mut self, step: Step<'a>) -> Result<(), String> {
        match step {
            Step::Value(index) => self.read_value(index)?,
            Step::Fields([]) => {}
            Step::Fields([first, rest @ ..]) => {
                if !rest.is_empty() {
                    self.stack.push(Step::Fields(rest));
                }
                self.stack.push(Step::Value(first.type_index));
            }
            Step::Items { item_type, has_keys, mut remaining_count } => {
                if remaining_count == 0 {
                    remaining_count = self.read_block_count()?;
                }
                if let Some(remaining_count) = remaining_count.checked_sub(1) {
                    if has_keys {
                        self.read_string()?;
                    }
                    self.stack.push(Step::Items { item_type, has_keys, remaining_count });
                    self.stack.push(Step::Value(item_type));
                }
            }
        }
        Ok(())
    }

    fn read_value(&mut self, index: TypeIndex) -> Result<(), String> {
        let schema = self.schema;
        let kind = &schema.types[index].kind;
        match kind {
            Kind::Null => {}
            Kind::Boolean => {
                if !matches!(self.read_fixed(1)?, [0 | 1]) {
                    return Err("a boolean is neither 0 nor 1".into());
                }
            }
            Kind::Int => {
                let number = self.read_long()?;
                i32::try_from(number).map_err(|_| format!("{number} is out of range for int"))?;
            }
            Kind::Long => _ = self.read_long()?,
            Kind::Float => _ = self.read_fixed(4)?,
            Kind::Double => _ = self.read_fixed(8)?,
            Kind::Fixed(size) => _ = self.read_fixed(*size)?,
            Kind::Bytes => _ = self.read_bytes()?,
            Kind::String => self.read_string()?,
            Kind::Enum(symbols) => _ = self.read_index("enum", symbols.len())?,
            Kind::Union(branches) => {
                let branch = branches[self.read_index("union", branches.len())?];
                self.stack.push(Step::Value(branch));
            }
            Kind::Array(item_type) | Kind::Map(item_type) => {
                let has_keys = matches!(kind, Kind::Map(_));
                self.stack.push(Step::Items {
                    item_type: *item_type,
                    has_keys,
                    remaining_count: 0,
                });
            }
            Kind::Record(fields) => self.stack.push(Step::Fields(fields)),
        }
        Ok(())
    }

    /// A negative count is followed by the size of the block in bytes.
    fn read_block_count(&mut self) -> Result<u64, String> {
        let count = self.read_long()?;
        if count < 0 {
            self.read_long()?;
        }
        Ok(count.unsigned_abs())
    }

    fn read_index(&mut self, type_name: &str, count: usize) -> Result<usize, String> {
        let index = self.read_long()?;
        let valid_index = usize::try_from(index).ok().filter(|&index| index < count);
        valid_index.ok_or_else(|| format!("{type_name} index {index} is not in 0..{count}"))
    }

    fn read_string(&mut self) -> Result<(), String> {
        str::from_utf8(self.read_bytes()?).map(drop).map_err(|_| "a string is not UTF-8".into())
    }

    fn read_bytes(&mut self) -> Result<&'a [u8], String> {
        let length = self.read_long()?;
        self.read_fixed(length.try_into().map_err(|_| format!("length {length} is negative"))?)
    }

    fn read_fixed(&mut self, length: usize) -> Result<&'a [u8], String> {
        self.data.split_off(..length).ok_or_else(|| "the data is truncated".into())
    }

    /// Reads a zigzag varint, which has the same encoding as protobuf's `sint64`.
    fn read_long(&mut self) -> Result<i64, String> {
        let encoded = prost::encoding::decode_varint(&mut self.data)
            .map_err(|_| "an integer is truncated or too long")?;
        Ok((encoded >> 1) as i64 ^ -((encoded & 1) as i64))
    }
}
