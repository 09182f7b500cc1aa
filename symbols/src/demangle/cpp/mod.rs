//! C++ names, mangled by the Itanium ABI (<https://itanium-cxx-abi.github.io/cxx-abi/abi.html#mangling>) and printed
//! as binutils prints them.
//!
//! The cpp_demangle crate (0.6) is not used because it gives wrong signatures: it drops the first parameter of every
//! constructor template, and does not expand parameter packs. That is one name in ten in a large C++ library.
//!
//! A name is parsed into a graph, in which a substitution is a second edge to an earlier node. Template parameters
//! are resolved while printing, since one node can stand for different types in different functions.

mod expression;
mod name;
mod parser;
mod print;
mod types;

use self::parser::Parser;

/// `mangled` is what follows `_Z`, without any `.suffix`.
pub(super) fn demangle(mangled: &str) -> Option<String> {
    // `sr1A1x` and `sr1AE1x` both mean `A::x`, and only the rest of the name tells which form it has.
    [false, true].into_iter().find_map(|has_old_scopes| {
        let mut parser = Parser::new(mangled, has_old_scopes);
        let root = parser.encoding().filter(|_| parser.rest.is_empty())?;
        print::print(&parser.tree, root, 3 * mangled.len())
    })
}

/// An index into [`Tree::nodes`].
type Id = u32;

/// A run of [`Tree::lists`].
#[derive(Clone, Copy, Default)]
struct List {
    start: u32,
    end: u32,
}

#[derive(Default)]
struct Tree<'a> {
    nodes: Vec<Node<'a>>,
    lists: Vec<Id>,
}

#[derive(Clone, Copy)]
enum Node<'a> {
    Name(&'a str),
    Builtin(&'static str),
    Number(usize),
    /// One of the ABI's abbreviations, and the name of its constructors.
    Standard(&'static str, &'static str),
    Scoped(Id, Id),
    /// An entity inside a function.
    Local(Id, Id),
    Template(Id, List),
    Tagged(Id, &'a str),
    /// A constructor or destructor: nothing or `~`, and the name of the class.
    Structor(&'static str, &'a str),
    Conversion(Id),
    Lambda(List, usize),
    /// A function or a function type.
    Function(Function),
    /// `*`, `&` or `&&`.
    Pointer(Id, &'static str),
    /// A pointer to a member of the class that comes second.
    Member(Id, Id),
    Qualified(Id, Qualifiers),
    Array(Id, Id),
    Parameter(usize),
    /// Template arguments that stand as one, or any other list.
    Pack(List),
    Expansion(Id),
    /// `sizeof...`
    PackSize(Id),
    /// Text in which each `$` is the next child, and each `@` the next child as an operand, in parentheses if need be.
    Form(&'static str, List),
}

#[derive(Clone, Copy, Default)]
struct Function {
    name: Option<Id>,
    returns: Option<Id>,
    parameters: List,
    qualifiers: Qualifiers,
    exceptions: Option<Id>,
}

/// One bit for each of [`QUALIFIERS`].
type Qualifiers = u8;

/// In the order in which they are printed.
const QUALIFIERS: [(&str, &str); 5] =
    [("K", " const"), ("V", " volatile"), ("r", " restrict"), ("R", " &"), ("O", " &&")];

impl<'a> Tree<'a> {
    fn node(&self, id: Id) -> Node<'a> {
        self.nodes[id as usize]
    }

    fn list(&self, list: List) -> &[Id] {
        &self.lists[list.start as usize..list.end as usize]
    }

    /// The last component of a name, and the template arguments that follow it.
    fn last_component(&self, mut id: Id) -> (Node<'a>, Option<List>) {
        let mut arguments = None;
        loop {
            id = match self.node(id) {
                Node::Scoped(_, inner) | Node::Local(_, inner) | Node::Tagged(inner, _) => inner,
                Node::Template(name, list) => {
                    arguments = arguments.or(Some(list));
                    name
                }
                node => return (node, arguments),
            }
        }
    }
}
