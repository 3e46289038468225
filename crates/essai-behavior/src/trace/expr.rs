use std::ops::{Add, Div, Mul, Neg, Sub};

use essai_bandit::Number;

use super::graph::{Graph, Id, Op, ZERO};

/// A number within a model's definition, whose value differs by trial and subject.
///
/// It has the arithmetic operators, with `f64` on either side, and the methods of [`Number`].
#[derive(Clone, Copy)]
pub struct Expr<'t> {
    pub(crate) graph: &'t Graph,
    pub(crate) id: Id,
}

impl Expr<'_> {
    fn unary(self, op: Op) -> Self {
        self.graph.expr(self.graph.apply(op, [self.id, ZERO, ZERO]))
    }

    pub(crate) fn binary(self, op: Op, other: Self) -> Self {
        self.graph.expr(self.graph.apply(op, [self.id, other.id, ZERO]))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Expr<'_> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.binary(Op::$name, other)
            }
        }

        impl $name<f64> for Expr<'_> {
            type Output = Self;
            fn $method(self, other: f64) -> Self {
                self.binary(Op::$name, self.constant(other))
            }
        }

        impl<'t> $name<Expr<'t>> for f64 {
            type Output = Expr<'t>;
            fn $method(self, other: Expr<'t>) -> Expr<'t> {
                other.constant(self).binary(Op::$name, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Expr<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(Op::Neg)
    }
}

impl Number for Expr<'_> {
    fn constant(self, value: f64) -> Self {
        self.graph.constant(value)
    }
    fn exp(self) -> Self {
        self.unary(Op::Exp)
    }
    fn ln(self) -> Self {
        self.unary(Op::Ln)
    }
    fn sqrt(self) -> Self {
        self.unary(Op::Sqrt)
    }
    fn max(self, other: Self) -> Self {
        self.binary(Op::Max, other)
    }
    fn min(self, other: Self) -> Self {
        self.binary(Op::Min, other)
    }
    fn above(self, other: Self) -> Self {
        self.binary(Op::Above, other)
    }
    fn equals(self, other: Self) -> Self {
        self.binary(Op::Equals, other)
    }
    fn select(self, yes: Self, no: Self) -> Self {
        self.graph.expr(self.graph.apply(Op::Select, [self.id, yes.id, no.id]))
    }
    fn frozen(self) -> Self {
        self.unary(Op::Copy)
    }
}
