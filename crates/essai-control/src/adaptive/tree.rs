//! A uniform grid whose cells are the roots of kd-trees.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::kuhn::simplex;
use crate::{Axis, Domain, Edge, Error, ValueFunction};

/// The most axes that a tree may have: each cell lists its `2^d` corners.
pub(super) const MAX_AXES: usize = 8;
/// How many times a root can be halved along each axis.
const LEVELS: u32 = 20;
/// The most cells that the roots may have on an axis, and in all.
const MAX_ROOTS: (usize, usize) = (2048, 1 << 22);

/// A point, in units of the smallest possible cell.
type Place = [u32; MAX_AXES];

#[derive(Clone, Copy, Debug, Default)]
struct Cell {
    /// The first of its two halves, or 0 for a leaf.
    halves: u32,
    /// How many splits made it. They take the axes in turn, so each halves a longest side.
    depth: u32,
}

/// Cells of many sizes, each Kuhn-triangulated. The nodes are the distinct corners.
///
/// A corner on the face of a larger neighbour is a node like any other, so values may jump there.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Recipe")]
pub struct Tree {
    #[serde(flatten)]
    recipe: Recipe,
    #[serde(skip)]
    cells: Vec<Cell>,
    /// For each cell, its nodes. Bit `k` of a corner's number says that it is high on axis `k`.
    #[serde(skip)]
    corners: Vec<u32>,
    #[serde(skip)]
    places: Vec<Place>,
    #[serde(skip)]
    nodes: FxHashMap<Place, u32>,
}

/// All that is saved of a tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Recipe {
    axes: Vec<Axis>,
    /// Root cells on each axis.
    roots: usize,
    /// The cells that were split, in order.
    splits: Vec<u32>,
}

impl TryFrom<Recipe> for Tree {
    type Error = Error;

    fn try_from(recipe: Recipe) -> Result<Self, Error> {
        let mut tree = Self::new(&recipe.axes, recipe.roots)?;
        for cell in recipe.splits.into_iter().map(|cell| cell as usize) {
            if cell >= tree.cells.len() || !tree.can_split(cell) {
                return Err(Error::invalid("splits", format!("cell {cell} cannot be split")));
            }
            tree.split(cell);
        }
        Ok(tree)
    }
}

impl Tree {
    /// How many nodes this many `roots` on each axis have at most, if a tree can start from them.
    pub(super) fn root_nodes(d: usize, roots: usize) -> Result<usize, Error> {
        if !(1..=MAX_AXES).contains(&d) {
            return Err(Error::invalid(
                "method",
                format!("an adaptive grid has at most {MAX_AXES} axes"),
            ));
        }
        Error::unless_within("nodes", roots.saturating_add(1), 2..=MAX_ROOTS.0 + 1)?;
        let nodes = (roots + 1).checked_pow(d as u32).filter(|&nodes| nodes <= MAX_ROOTS.1);
        nodes.ok_or(Error::invalid(
            "nodes",
            "too many to start from; an adaptive grid starts coarse",
        ))
    }

    pub(super) fn new(axes: &[Axis], roots: usize) -> Result<Self, Error> {
        let d = axes.len();
        Self::root_nodes(d, roots)?;
        let mut tree = Self {
            recipe: Recipe { axes: axes.to_vec(), roots, splits: Vec::new() },
            cells: Vec::new(),
            corners: Vec::new(),
            places: Vec::new(),
            nodes: FxHashMap::default(),
        };
        for root in 0..roots.pow(d as u32) {
            let mut low = Place::default();
            (0..d).for_each(|k| low[k] = ((root / roots.pow(k as u32) % roots) as u32) << LEVELS);
            tree.add_cell(low, 0);
        }
        Ok(tree)
    }

    fn dimension(&self) -> usize {
        self.recipe.axes.len()
    }

    /// How many times a cell of this depth has been halved along axis `k`.
    fn halvings(&self, depth: u32, k: usize) -> u32 {
        let d = self.dimension() as u32;
        (depth + d - 1 - k as u32) / d
    }

    fn add_cell(&mut self, low: Place, depth: u32) {
        self.cells.push(Cell { halves: 0, depth });
        for corner in 0..1_usize << self.dimension() {
            let mut place = low;
            for (k, axis) in self.recipe.axes.iter().enumerate() {
                place[k] += (corner as u32 >> k & 1) << (LEVELS - self.halvings(depth, k));
                if axis.edge == Edge::Periodic {
                    place[k] %= (self.recipe.roots as u32) << LEVELS;
                }
            }
            let node = *self.nodes.entry(place).or_insert_with(|| {
                self.places.push(place);
                self.places.len() as u32 - 1
            });
            self.corners.push(node);
        }
    }

    pub(super) fn can_split(&self, cell: usize) -> bool {
        self.cells[cell].halves == 0 && self.cells[cell].depth < LEVELS * self.dimension() as u32
    }

    pub(super) fn split(&mut self, cell: usize) {
        let (depth, mut low) =
            (self.cells[cell].depth, self.places[self.corners(cell)[0] as usize]);
        let k = depth as usize % self.dimension();
        self.recipe.splits.push(cell as u32);
        self.cells[cell].halves = self.cells.len() as u32;
        self.add_cell(low, depth + 1);
        low[k] += 1 << (LEVELS - self.halvings(depth + 1, k));
        self.add_cell(low, depth + 1);
    }

    /// How many nodes there are.
    pub fn count(&self) -> usize {
        self.places.len()
    }

    /// The states of these nodes, one after another.
    pub fn points(&self, nodes: std::ops::Range<usize>) -> Vec<f64> {
        let extent = f64::from((self.recipe.roots as u32) << LEVELS);
        let coordinates =
            self.places[nodes].iter().flat_map(|place| place.iter().zip(&self.recipe.axes));
        coordinates.map(|(&place, axis)| axis.at(f64::from(place) / extent)).collect()
    }

    /// How many splits made the leaf that holds `x`.
    pub fn depth_at(&self, x: &[f64]) -> usize {
        self.depth(self.locate(x).0)
    }

    pub(super) fn depth(&self, cell: usize) -> usize {
        self.cells[cell].depth as usize
    }

    pub(super) fn leaves(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&cell| self.cells[cell].halves == 0)
    }

    pub(super) fn corners(&self, cell: usize) -> &[u32] {
        &self.corners[cell << self.dimension()..][..1 << self.dimension()]
    }

    /// A cell's side along axis `k`.
    pub(super) fn side(&self, cell: usize, k: usize) -> f64 {
        let cells = self.recipe.roots << self.halvings(self.cells[cell].depth, k);
        self.recipe.axes[k].width() / cells as f64
    }

    /// A cell's time step as a share of a root's: the square root of their shortest sides' ratio.
    pub(super) fn pace(&self, cell: usize) -> f64 {
        f64::from(1_u32 << self.halvings(self.cells[cell].depth, 0)).sqrt().recip()
    }

    /// The pace of the leaf that holds `x`.
    pub(crate) fn pace_at(&self, x: &[f64]) -> f64 {
        self.pace(self.locate(x).0)
    }

    /// The leaf that holds `x`, and where in it `x` lies, from 0 to 1 on each axis.
    #[inline]
    fn locate(&self, x: &[f64]) -> (usize, [f64; MAX_AXES]) {
        let Recipe { axes, roots, .. } = &self.recipe;
        let (mut z, mut cell) = ([0.0; MAX_AXES], 0);
        for (k, axis) in axes.iter().enumerate().rev() {
            let place = axis.fraction(x[k]) * *roots as f64;
            let root = (place as usize).min(roots - 1);
            z[k] = (place - root as f64).clamp(0.0, 1.0);
            cell = cell * roots + root;
        }
        let mut k = 0;
        while self.cells[cell].halves != 0 {
            let high = u8::from(z[k] >= 0.5);
            z[k] = 2.0 * z[k] - f64::from(high);
            cell = self.cells[cell].halves as usize + usize::from(high);
            k = if k + 1 == axes.len() { 0 } else { k + 1 };
        }
        (cell, z)
    }

    /// Visits the `d + 1` nodes that `x` is interpolated from, with their weights.
    #[inline]
    pub fn weights(&self, x: &[f64], mut visit: impl FnMut(usize, f64)) {
        const MOVES: [usize; MAX_AXES] = [1, 2, 4, 8, 16, 32, 64, 128];
        let (cell, z) = self.locate(x);
        let corners = self.corners(cell);
        simplex(&z[..self.dimension()], 0, &MOVES, |corner, weight| {
            visit(corners[corner] as usize, weight)
        });
    }
}

/// A value at each node of a tree, interpolated between them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TreeValues {
    pub(super) tree: Tree,
    pub(super) values: Vec<f64>,
}

impl TreeValues {
    /// The tree.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// The value at each node.
    pub fn at_nodes(&self) -> &[f64] {
        &self.values
    }

    pub(crate) fn check(&self, domain: &Domain) -> Result<(), Error> {
        if self.tree.recipe.axes == domain.axes && self.values.len() == self.tree.count() {
            return Ok(());
        }
        Err(Error::invalid("values", "they do not fit the tree, or the tree the box"))
    }
}

impl ValueFunction for TreeValues {
    fn value(&self, x: &[f64]) -> f64 {
        let mut sum = 0.0;
        self.tree.weights(x, |node, weight| sum += weight * self.values[node]);
        sum
    }
}
