//! The answer to "what is at this address?".

use std::sync::Arc;

use crate::ElfAddress;

/// The source code behind one address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The innermost inlined call first, the function that holds the machine code last. Empty if nothing is known.
    /// For a data address it is the one symbol that covers it.
    pub calls: Vec<Call>,
    /// Where the names came from.
    pub source: Option<NameSource>,
}

/// A place in one function, inlined or not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Call {
    /// The name as the source spells it, with its namespace, class or module.
    pub function: Option<Arc<str>>,
    /// The linker's name for it if there is one, else the bare name.
    pub raw_name: Option<Arc<str>>,
    /// The source file, as the compiler recorded it.
    pub file: Option<Arc<str>>,
    /// From 1. Code that the compiler made up has none.
    pub line: Option<u32>,
    /// From 1.
    pub column: Option<u32>,
    /// Tells apart the blocks of one line. Never 0.
    pub discriminator: Option<u32>,
}

/// Where the function of a [`Call`] is written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Definition {
    /// Its bare name, without scope or parameters.
    pub name: Option<Arc<str>>,
    /// The file that it is written in.
    pub file: Option<Arc<str>>,
    /// The line that it starts on.
    pub line: Option<u32>,
    /// Its first instruction, if its code is in one piece.
    pub start: Option<ElfAddress>,
    /// The folder that the compiler ran in.
    pub working_folder: Option<Arc<str>>,
}

/// The kind of data that a name came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NameSource {
    /// DWARF, which knows inlined calls.
    Dwarf,
    /// A symbol table.
    Symtab,
}
