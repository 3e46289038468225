//! All of a problem's expressions as one graph, with constants folded and repeated parts shared.

use rustc_hash::FxHashMap;

use super::operation::Operation::{self, *};
use super::parse::{Function, Token, is_name, postfix};

/// What a node is. Operands come before the nodes that use them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    State(usize),
    Control(usize),
    /// A number, by its bits.
    Constant(u64),
    Apply(Operation, usize, usize),
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    /// For each node, whether it depends on the state, and on the control.
    pub uses: Vec<(bool, bool)>,
    known: FxHashMap<Node, usize>,
    names: Vec<(String, usize)>,
}

impl Graph {
    pub fn add(&mut self, node: Node) -> usize {
        *self.known.entry(node).or_insert_with(|| {
            self.uses.push(match node {
                Node::Apply(_, a, b) => {
                    (self.uses[a].0 | self.uses[b].0, self.uses[a].1 | self.uses[b].1)
                }
                _ => (matches!(node, Node::State(_)), matches!(node, Node::Control(_))),
            });
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    pub fn number(&mut self, value: f64) -> usize {
        self.add(Node::Constant(value.to_bits()))
    }

    /// The node's value, if it is a constant.
    pub fn constant(&self, node: usize) -> Option<f64> {
        if let Node::Constant(bits) = self.nodes[node] { Some(f64::from_bits(bits)) } else { None }
    }

    /// Lets later expressions call `node` by `name`.
    pub fn name(&mut self, name: &str, node: usize) -> Result<(), String> {
        if !is_name(name) {
            return Err(format!(
                "`{name}` is not a name: use letters, digits and `_`, a letter first"
            ));
        } else if self.names.iter().any(|known| known.0 == name) {
            return Err(format!("`{name}` is already the name of something else"));
        }
        self.names.push((name.into(), node));
        Ok(())
    }

    fn word(&mut self, word: &str) -> Result<usize, String> {
        if let Some(known) = self.names.iter().find(|known| known.0 == word) {
            return Ok(known.1);
        }
        let number = match word {
            "pi" | "π" => Some(std::f64::consts::PI),
            _ => word.parse().ok().filter(|_| !is_name(word)),
        };
        number.map(|number| self.number(number)).ok_or_else(|| {
            let names = self.names.iter().map(|known| known.0.as_str()).chain(["pi"]);
            format!("unknown variable `{word}`; there are {}", names.collect::<Vec<_>>().join(", "))
        })
    }

    fn apply(&mut self, operation: Operation, a: usize, b: usize) -> usize {
        match (operation, self.constant(a), self.constant(b)) {
            (_, Some(a), Some(b)) => self.number(operation.apply(a, b)),
            (Power, _, Some(0.5)) => self.apply(Sqrt, a, a),
            (Power, _, Some(power)) if (1.0..=8.0).contains(&power) && power.fract() == 0.0 => {
                (1..power as usize).fold(a, |product, _| self.apply(Multiply, product, a))
            }
            _ => self.add(Node::Apply(operation, a, b)),
        }
    }

    fn call(
        &mut self,
        name: &str,
        function: Function,
        arguments: &[usize],
    ) -> Result<usize, String> {
        Ok(match (function, arguments) {
            (Function::One(operation), &[a]) => self.apply(operation, a, a),
            (Function::Two(operation), &[a, b]) => self.apply(operation, a, b),
            (Function::Fold(operation), [first, rest @ ..]) if !rest.is_empty() => {
                rest.iter().fold(*first, |a, &b| self.apply(operation, a, b))
            }
            (Function::If, &[test, yes, no]) => {
                let (yes, no) = (self.apply(When, test, yes), self.apply(Unless, test, no));
                self.apply(Add, yes, no)
            }
            (Function::Clamp, &[x, low, high]) => {
                let raised = self.apply(Max, x, low);
                self.apply(Min, raised, high)
            }
            _ => {
                let wanted = match function {
                    Function::One(_) => "one argument",
                    Function::Two(_) => "two arguments",
                    Function::Fold(_) => "two arguments or more",
                    Function::If | Function::Clamp => "three arguments",
                };
                return Err(format!("`{name}` takes {wanted}, not {}", arguments.len()));
            }
        })
    }

    /// Adds the expression `text`, or says what is wrong with it.
    pub fn parse(&mut self, text: &str) -> Result<usize, String> {
        let shown: String = text.chars().take(200).collect();
        self.evaluate(text).map_err(|cause| format!("in `{shown}`, {cause}"))
    }

    fn evaluate(&mut self, text: &str) -> Result<usize, String> {
        /// A list of nodes, and whether it is a comparison outside brackets.
        type Entry = (Vec<usize>, bool);
        let single = |entry: Option<Entry>| match entry.as_ref().map(|entry| &entry.0[..]) {
            Some(&[node]) => Ok(node),
            _ => Err("a comma stands outside a function; the decimal mark is a point".to_owned()),
        };
        let mut stack: Vec<Entry> = Vec::new();
        for token in postfix(text)? {
            let compares =
                matches!(token, Token::Infix(Less | AtMost | Greater | AtLeast | Equal | Unequal));
            let mut list = || stack.pop().unwrap_or_default();
            let nodes = match token {
                Token::Word(word) => vec![self.word(&word)?],
                Token::Bracket => list().0,
                Token::Comma => {
                    let last = list().0;
                    [list().0, last].concat()
                }
                Token::Call(name, function) => vec![self.call(name, function, &list().0)?],
                Token::Sign => {
                    let a = single(stack.pop())?;
                    vec![self.apply(Negate, a, a)]
                }
                Token::Infix(operation) => {
                    let b = single(stack.pop())?;
                    if compares && stack.last().is_some_and(|left| left.1) {
                        return Err("comparisons are chained; join them with `and`".into());
                    }
                    vec![self.apply(operation, single(stack.pop())?, b)]
                }
            };
            stack.push((nodes, compares));
        }
        single(stack.pop())
    }
}
