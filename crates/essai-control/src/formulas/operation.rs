//! The arithmetic that expressions are made of, on single numbers and on rows of them.

/// A row of numbers, or one that serves for the whole row.
#[derive(Clone, Copy)]
pub(super) enum Operand<'a> {
    One(f64),
    Row(&'a [f64]),
}

#[inline(always)]
fn each(a: Operand<'_>, b: Operand<'_>, out: &mut [f64], f: impl Fn(f64, f64) -> f64) {
    use Operand::{One, Row};
    match (a, b) {
        (Row(a), Row(b)) => out.iter_mut().zip(a).zip(b).for_each(|((out, &a), &b)| *out = f(a, b)),
        (Row(a), One(b)) => out.iter_mut().zip(a).for_each(|(out, &a)| *out = f(a, b)),
        (One(a), Row(b)) => out.iter_mut().zip(b).for_each(|(out, &b)| *out = f(a, b)),
        (One(a), One(b)) => out.fill(f(a, b)),
    }
}

macro_rules! operations {
    (|$a:ident, $b:ident| $($name:ident => $value:expr,)*) => {
        /// A function of two numbers. Those of one ignore the second. Truth is 1, and falsehood 0.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(super) enum Operation { $($name,)* }

        impl Operation {
            #[inline(always)]
            pub fn apply(self, $a: f64, $b: f64) -> f64 {
                match self { $(Self::$name => $value,)* }
            }

            pub fn apply_to_rows(self, a: Operand<'_>, b: Operand<'_>, out: &mut [f64]) {
                match self { $(Self::$name => each(a, b, out, |a, b| Self::$name.apply(a, b)),)* }
            }
        }
    };
}

operations! { |a, b|
    Add => a + b,
    Subtract => a - b,
    Multiply => a * b,
    Divide => a / b,
    Power => a.powf(b),
    Modulo => a.rem_euclid(b),
    Min => a.min(b),
    Max => a.max(b),
    Atan2 => a.atan2(b),
    Less => f64::from(a < b),
    AtMost => f64::from(a <= b),
    Greater => f64::from(a > b),
    AtLeast => f64::from(a >= b),
    Equal => f64::from(a == b),
    Unequal => f64::from(a != b),
    And => f64::from((a != 0.0) & (b != 0.0)),
    Or => f64::from((a != 0.0) | (b != 0.0)),
    // Unlike a product, these hide a NaN on the side not taken.
    When => if a != 0.0 { b } else { 0.0 },
    Unless => if a != 0.0 { 0.0 } else { b },
    Not => f64::from(a == 0.0),
    Negate => -a,
    Abs => a.abs(),
    Sign => if a == 0.0 { 0.0 } else { a.signum() },
    Floor => a.floor(),
    Sqrt => a.sqrt(),
    Exp => a.exp(),
    Ln => a.ln(),
    Log10 => a.log10(),
    Sin => a.sin(),
    Cos => a.cos(),
    Tan => a.tan(),
    Asin => a.asin(),
    Acos => a.acos(),
    Atan => a.atan(),
    Sinh => a.sinh(),
    Cosh => a.cosh(),
    Tanh => a.tanh(),
}
