//! Text to postfix, through `exmex`.
//!
//! `exmex` evaluates over any type, and here that type is the postfix code itself. It binds a sign
//! tighter than a power and reads `a^b^c` from the left, so each closing bracket first gets a marker
//! that lets [`power`] restore the usual order. A comma is an operator, which allows any arity.

use std::convert::Infallible;
use std::str::FromStr;
use std::sync::LazyLock;

use exmex::regex::Regex;
use exmex::{BinOp, Express, FlatEx, MakeOperators, Operator};

use super::operation::Operation::{self, *};

/// The longest expression, in bytes.
const MAX_LENGTH: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Function {
    One(Operation),
    Two(Operation),
    /// Of two or more arguments.
    Fold(Operation),
    If,
    Clamp,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    /// A name or a number.
    Word(String),
    Sign,
    Infix(Operation),
    Call(&'static str, Function),
    Comma,
    Bracket,
}

#[derive(Clone, Debug, Default)]
struct Code(Vec<Token>);

impl FromStr for Code {
    type Err = Infallible;

    fn from_str(word: &str) -> Result<Self, Infallible> {
        Ok(Self(vec![Token::Word(word.into())]))
    }
}

impl Code {
    fn then(mut self, more: impl IntoIterator<Item = Token>) -> Self {
        self.0.extend(more);
        self
    }
}

/// Raises only the last operand of `base`, under the signs and powers that no bracket encloses.
fn power(mut base: Code, exponent: Code) -> Code {
    let is_outer = |token: &&Token| matches!(token, Token::Sign | Token::Infix(Power));
    let outer = base.0.iter().rev().take_while(is_outer).count();
    let outer = base.0.split_off(base.0.len() - outer);
    base.then(exponent.0).then([Token::Infix(Power)]).then(outer)
}

macro_rules! grammar {
    (infix $($symbol:literal $priority:literal $token:expr,)* ; calls $($name:literal $function:expr,)*) => {
        /// The names of the functions.
        pub(super) const FUNCTIONS: &[&str] = &[$($name),*];

        #[derive(Clone, Debug)]
        struct Grammar;

        impl MakeOperators<Code> for Grammar {
            fn make<'a>() -> Vec<Operator<'a, Code>> {
                use Function::*;
                let binary = |prio, apply| BinOp::<Code> { apply, prio, is_commutative: false };
                let add = binary(5, |a, b| a.then(b.0).then([Token::Infix(Add)]));
                let subtract = binary(5, |a, b| a.then(b.0).then([Token::Infix(Subtract)]));
                vec![
                    Operator::make_bin("§", binary(0, |inside, _| inside.then([Token::Bracket]))),
                    Operator::make_bin("^", binary(7, power)),
                    Operator::make_bin_unary("+", add, |a| a),
                    Operator::make_bin_unary("-", subtract, |a| a.then([Token::Sign])),
                    $(Operator::make_bin($symbol, binary($priority, |a, b| a.then(b.0).then([$token]))),)*
                    $(Operator::make_unary($name, |a: Code| a.then([Token::Call($name, $function)])),)*
                ]
            }
        }
    };
}

grammar! {
    infix ";" 1 Token::Comma, "||" 2 Token::Infix(Or), "&&" 3 Token::Infix(And),
        "<" 4 Token::Infix(Less), "<=" 4 Token::Infix(AtMost), "==" 4 Token::Infix(Equal),
        ">" 4 Token::Infix(Greater), ">=" 4 Token::Infix(AtLeast), "!=" 4 Token::Infix(Unequal),
        "*" 6 Token::Infix(Multiply), "/" 6 Token::Infix(Divide), ;
    calls "abs" One(Abs), "sign" One(Sign), "floor" One(Floor), "sqrt" One(Sqrt), "exp" One(Exp),
        "ln" One(Ln), "log" One(Ln), "log10" One(Log10), "sin" One(Sin), "cos" One(Cos),
        "tan" One(Tan), "asin" One(Asin), "acos" One(Acos), "atan" One(Atan), "sinh" One(Sinh),
        "cosh" One(Cosh), "tanh" One(Tanh), "not" One(Not), "atan2" Two(Atan2), "pow" Two(Power),
        "mod" Two(Modulo), "min" Fold(Min), "max" Fold(Max), "if" If, "clamp" Clamp,
}

/// Whether `text` can name a state, a control or a definition.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
        && !["and", "or"].contains(&text)
}

/// Spells `text` for `exmex`: words in braces, commas and brackets as operators.
fn respell(text: &str) -> Result<String, String> {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| {
        let number = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?";
        Regex::new(&format!(r"{number}|\w+|\*\*|[<>=!]=|&&|\|\||\S")).expect("a fixed pattern")
    });
    let mut pieces = PIECE.find_iter(text).peekable();
    let (mut spelt, mut after_operand) = (String::new(), false);
    while let Some(found) = pieces.next() {
        let piece = found.as_str();
        let is_call = is_name(piece) && pieces.peek().is_some_and(|next| next.as_str() == "(");
        let (spelling, needs_operand, is_operand) = match piece {
            _ if is_call && !after_operand && !FUNCTIONS.contains(&piece) => {
                return Err(format!(
                    "`{piece}` is not a function; there are {}",
                    FUNCTIONS.join(", ")
                ));
            }
            _ if is_call => (piece.into(), false, false),
            _ if is_name(piece) || piece.parse::<f64>().is_ok() => {
                (format!("{{{piece}}}"), false, true)
            }
            "(" => (piece.into(), false, false),
            ")" => ("§{0})".into(), true, true),
            "+" | "-" | "−" => (piece.replace('−', "-"), after_operand, false),
            "," => (";".into(), true, false),
            "**" => ("^".into(), true, false),
            "and" => ("&&".into(), true, false),
            "or" => ("||".into(), true, false),
            "*" | "/" | "^" | "<" | ">" | "<=" | ">=" | "==" | "!=" | "&&" | "||" => {
                (piece.into(), true, false)
            }
            _ => return Err(format!("`{piece}` is not an operator, a name or a number")),
        };
        if needs_operand != after_operand {
            let missing = if after_operand { "an operator, such as `*`," } else { "a value" };
            let place = text[..found.start()].chars().count() + 1;
            return Err(format!("{missing} is missing before `{piece}` at character {place}"));
        }
        spelt += &spelling;
        after_operand = is_operand;
    }
    if after_operand { Ok(spelt) } else { Err("a value is missing at the end".into()) }
}

/// The postfix code of `text`, or what is wrong with it.
pub(super) fn postfix(text: &str) -> Result<Vec<Token>, String> {
    if text.len() > MAX_LENGTH {
        return Err(format!(
            "it is longer than {MAX_LENGTH} characters; name its parts in `define`"
        ));
    }
    let flat = FlatEx::<Code, Grammar>::parse_wo_compile(&respell(text)?);
    // All else that `exmex` refuses, `respell` has refused with its place.
    let flat = flat.map_err(|_| "its brackets do not match")?;
    let words: Vec<Code> = flat.var_names().iter().flat_map(|word| word.parse()).collect();
    let Code(code) = flat.eval(&words).map_err(|error| error.to_string())?;
    Ok(code)
}
