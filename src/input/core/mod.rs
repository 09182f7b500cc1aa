//! ELF cores.
