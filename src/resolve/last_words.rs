//! Reads from a dead process's memory what it printed before it aborted.

use super::unwound::Loaded;
use crate::classify::library_stem;
use crate::model::{Address, Memory, Process, Signal, Snapshot, Text, Thread, text_of};
use crate::unwind::Code;

const LONGEST: usize = 1024;
/// `GNUCC++` and a zero, as the unwinder's header of a C++ exception starts.
const CXX_EXCEPTION_CLASS: u64 = 0x474e_5543_432b_2b00;

pub(super) fn add(process: &mut Process, snapshot: &Snapshot, loaded: &Loaded) {
    let Some(arch) = process.facts.arch.filter(|_| process.signal() == Some(Signal::ABRT)) else { return };
    let reader = Reader { memory: &*snapshot.memory, loaded, word: arch.word_size() };
    let exception = || process.threads.iter().find_map(|thread| reader.exception(thread));
    if let Some(message) = reader.abort_message().or_else(exception)
        && !process.facts.messages.iter().any(|known| known.contains(&*message) || message.contains(&**known))
    {
        process.facts.messages.push(message);
    }
}

struct Reader<'a> {
    memory: &'a dyn Memory,
    loaded: &'a Loaded,
    word: usize,
}

impl Reader<'_> {
    /// Constants are not dumped, so they come from the module's file.
    fn bytes(&self, address: Address, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let dumped = self.memory.read(address, &mut bytes);
        if dumped > 0 {
            bytes.truncate(dumped);
            return Some(bytes);
        }
        let (binary, bias) = self.loaded.module_at(address)?;
        Some(binary.bytes_at(bias.to_elf(address))?.iter().copied().take(length).collect())
    }

    fn pointer(&self, base: Address, words: i64) -> Option<Address> {
        let at = Address(base.0.wrapping_add_signed(words * self.word as i64));
        self.memory.word(at, self.word).filter(|&value| value != 0).map(Address)
    }

    fn string(&self, address: Address) -> Option<Text> {
        let bytes = self.bytes(address, LONGEST)?;
        let text = bytes.split(|&byte| byte == 0).next()?.trim_ascii();
        (!text.is_empty()).then(|| text_of(text))
    }

    /// glibc keeps the text of a failed assertion or a fatal error behind `__abort_msg`, after a 32-bit size.
    fn abort_message(&self) -> Option<Text> {
        let mut modules: Vec<_> = self.loaded.modules.iter().collect();
        // In a static program it is the program's own.
        modules.retain(|module| {
            library_stem(&module.path) == "libc" || module.binary.as_ref().is_some_and(|b| b.is_executable())
        });
        modules.sort_by_key(|module| library_stem(&module.path) != "libc");
        let variable = modules.iter().find_map(|module| {
            let symbol = *module.binary.as_ref()?.symbols_named("__abort_msg").first()?;
            Some(module.bias?.0.to_runtime(symbol.address))
        })?;
        self.string(self.pointer(variable, 0)?.plus(4))
    }

    /// The exception in flight in a thread that is inside `__cxa_throw`: that frame saves a pointer to its header.
    fn exception(&self, thread: &Thread) -> Option<Text> {
        const THROWERS: [&str; 3] = ["__cxa_throw", "__cxa_rethrow", "__cxa_call_terminate"];
        let throws = |&frame: &usize| {
            let address = thread.addresses.get(frame).map(|address| Address(address.0.wrapping_sub(1)));
            let symbol = address
                .and_then(|at| self.loaded.module_at(at).and_then(|(binary, bias)| binary.symbol_at(bias.to_elf(at))));
            symbol.is_some_and(|symbol| THROWERS.contains(&symbol.name))
        };
        let thrower = (0..16).find(throws)?;
        let (innermost, outermost) = (thread.stack_pointers.get(0)?, thread.stack_pointers.get(thrower + 1)?);
        let slots = (innermost.0..outermost.0).step_by(self.word).take(4096);
        let is_header = |header: &Address| self.memory.word(*header, 8) == Some(CXX_EXCEPTION_CLASS);
        let mut headers = slots.filter_map(|slot| self.pointer(Address(slot), 0)).filter(is_header);
        self.describe_exception(headers.next().filter(|_| self.word == 8)?)
    }

    /// In the Itanium ABI on 64 bits, the type's description lies ten words before the header, and the object four after it.
    fn describe_exception(&self, header: Address) -> Option<Text> {
        let type_name = |info: Address| self.string(self.pointer(info, 1)?);
        let mut info = self.pointer(header, -10)?;
        let mangled = format!("_ZTS{}", type_name(info)?.trim_start_matches('*'));
        let name = faultmap_symbols::demangle(&mangled).replace("typeinfo name for ", "");
        let mut message = format!("terminate called after throwing an instance of '{name}'");
        // Only the standard errors, and classes that derive from them alone, are known to hold their text in the second word.
        for _ in 0..8 {
            if matches!(type_name(info).as_deref(), Some("St13runtime_error" | "St11logic_error")) {
                message.extend(
                    self.pointer(header, 5).and_then(|text| self.string(text)).map(|text| format!(" what(): {text}")),
                );
                break;
            }
            let Some(base) = self.pointer(info, 2) else { break };
            info = base;
        }
        Some(message.into())
    }
}
