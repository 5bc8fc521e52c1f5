//! Options, which are read without knowing what they mean.

use super::tokens::{self, Sort};
use super::{Parsed, Parser};
use prost_reflect::prost_types::UninterpretedOption;
use prost_reflect::prost_types::uninterpreted_option::NamePart;

impl Parser<'_> {
    /// Reads `option NAME = VALUE;`.
    pub(super) fn option_statement(&mut self) -> Parsed<UninterpretedOption> {
        self.expect("option")?;
        let option = self.option()?;
        self.expect(";").map(|()| option)
    }

    /// Reads `[NAME = VALUE, ...]`, if it is there.
    pub(super) fn option_list(&mut self) -> Parsed<Vec<UninterpretedOption>> {
        let mut options = Vec::new();
        if self.take("[")? {
            options.push(self.option()?);
            while self.take(",")? {
                options.push(self.option()?);
            }
            self.expect("]")?;
        }
        Ok(options)
    }

    /// A number is kept as a word is, in `identifier_value`, and an integer in decimal.
    fn option(&mut self) -> Parsed<UninterpretedOption> {
        let mut option = UninterpretedOption::default();
        while option.name.is_empty() || self.take(".")? {
            let is_extension = self.take("(")?;
            let name_part = if is_extension { self.dotted_name()? } else { self.name()? };
            if is_extension {
                self.expect(")")?;
            }
            option.name.push(NamePart { name_part, is_extension });
        }
        self.expect("=")?;
        let sign = if self.take("-")? { "-" } else { "" };
        match self.token.sort {
            Sort::Word | Sort::Number => {
                let text = self.advance()?.text;
                let in_decimal = tokens::integer(text).map(|number| number.to_string());
                option.identifier_value = Some([sign, in_decimal.as_deref().unwrap_or(text)].concat());
            }
            Sort::String if sign.is_empty() => option.string_value = Some(self.bytes()?),
            Sort::Mark if sign.is_empty() && self.token.text == "{" => option.aggregate_value = Some(self.aggregate()?),
            _ => return Err(self.unexpected("a value")),
        }
        Ok(option)
    }

    /// The tokens between a pair of braces, which are in protobuf's text format.
    fn aggregate(&mut self) -> Parsed<String> {
        let (mut text, mut depth) = (String::new(), 1_usize);
        self.advance()?;
        loop {
            match self.token.text {
                "" => return Err(self.unexpected("'}'")),
                "{" => depth += 1,
                "}" if depth == 1 => return self.advance().map(|_| text),
                "}" => depth -= 1,
                _ => {}
            }
            text.extend([self.advance()?.text, " "]);
        }
    }
}

/// One of protobuf's own options.
pub(super) fn named<'a>(options: &'a [UninterpretedOption], name: &str) -> Option<&'a UninterpretedOption> {
    options.iter().find(|option| matches!(&option.name[..], [only] if !only.is_extension && only.name_part == name))
}

/// A boolean option as a parser leaves it, before a compiler has interpreted it.
pub(crate) fn boolean(options: &[UninterpretedOption], name: &str) -> Option<bool> {
    Some(named(options, name)?.identifier_value() == "true")
}
