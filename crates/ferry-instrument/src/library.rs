//! The buffers of routines that are not instrumented: those of C and of MPI.

use crate::{after_call, fortran, hook, use_code};
use ferry_abi::check::Use::{self, Read, Write};
use ferry_llvm::{Builder, Function, IntPredicate, Linkage, Opcode, Value};

/// Routines, the argument that is a buffer, those whose product is its size, and its use.
const BUFFERS: &[(&[&str], usize, &[usize], Use)] = &[
    (&["memcpy", "memmove", "__memcpy_chk", "__memmove_chk"], 1, &[2], Read),
    (
        &["memcpy", "memmove", "__memcpy_chk", "__memmove_chk", "memset", "__memset_chk"],
        0,
        &[2],
        Write,
    ),
    (&["memcmp", "bcmp"], 0, &[2], Read),
    (&["memcmp", "bcmp", "write", "pwrite", "pwrite64", "send", "_ZNSo5writeEPKcl"], 1, &[2], Read),
    (&["read", "pread", "pread64", "recv", "_ZNSi4readEPcl"], 1, &[2], Write),
    (&["bzero"], 0, &[1], Write),
    (&["fwrite", "fwrite_unlocked", "qsort"], 0, &[1, 2], Read),
    (&["fread", "fread_unlocked"], 0, &[1, 2], Write),
    (&["_FortranAioOutputAscii"], 1, &[2], Read),
];

/// Routines, and the argument that is a string which they read.
const STRINGS: &[(&[&str], usize)] = &[
    (&["puts", "fputs", "strlen", "strdup", "atoi", "atof"], 0),
    (&["strcpy", "strcat", "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc"], 1),
];

/// Routines, and the argument that is their format.
const FORMATS: &[(&[&str], usize)] = &[
    (&["printf"], 0),
    (&["fprintf", "sprintf", "dprintf", "__printf_chk"], 1),
    (&["snprintf", "__fprintf_chk"], 2),
];

/// Routines of MPI, and the arguments that are a buffer, its count and its type.
const MESSAGES: &[(&[&str], [usize; 3], Use)] = &[
    (
        &["send", "isend", "ssend", "issend", "bsend", "rsend", "sendrecv", "sendrecv_replace"],
        [0, 1, 2],
        Read,
    ),
    (&["gather", "gatherv", "allgather", "allgatherv", "alltoall", "pack", "put"], [0, 1, 2], Read),
    (&["reduce", "ireduce", "allreduce", "iallreduce", "scan", "exscan"], [0, 2, 3], Read),
    (&["file_write", "file_write_all"], [1, 2, 3], Read),
    (&["file_write_at", "file_write_at_all"], [2, 3, 4], Read),
    (&["recv", "irecv", "bcast", "ibcast"], [0, 1, 2], Write),
    (&["allreduce", "iallreduce", "scan"], [1, 2, 3], Write),
    (&["allgather", "alltoall", "scatter"], [3, 4, 5], Write),
    (&["sendrecv"], [5, 6, 7], Write),
];

/// Routines that write a string, and the argument that gets it.
const RESULTS: &[(&[&str], usize)] =
    &[(&["strcpy", "strcat", "sprintf", "__strcpy_chk", "__sprintf_chk"], 0)];

/// Routines of the `scanf` family, and the argument that is their format.
const SCANS: &[(&[&str], usize)] = &[(&["scanf"], 0), (&["sscanf", "fscanf"], 1)];

pub fn instrument(function: Function) {
    for call in function.calls() {
        // The program's own definition is instrumented itself.
        let Some(callee) = call.callee().filter(|it| it.is_declaration() && !it.is_intrinsic())
        else {
            continue;
        };
        let (site, name) =
            (Site { builder: Builder::before(call), arguments: call.arguments() }, callee.name());
        let plain = name.trim_start_matches("__isoc99_").trim_start_matches("__isoc23_");
        let is_named = |names: &[&str]| names.contains(&plain);
        for &(_, buffer, factors, how) in BUFFERS.iter().filter(|it| is_named(it.0)) {
            site.buffer(buffer, factors, how);
        }
        for &(_, text) in STRINGS.iter().filter(|it| is_named(it.0)) {
            site.string(text, None, Read);
        }
        for &(_, format) in FORMATS.iter().filter(|it| is_named(it.0)) {
            site.format(format);
        }
        let after = || Site { builder: after_call(call), arguments: call.arguments() };
        for &(_, text) in RESULTS.iter().filter(|it| is_named(it.0)) {
            after().string(text, None, Write);
        }
        for &(_, format) in SCANS.iter().filter(|it| is_named(it.0) && call.ty().bits() == Some(32))
        {
            after().scanned(format, call);
        }
        if let Some(routine) = name.strip_prefix("_FortranA") {
            fortran::instrument(call, routine);
        } else if let Some(routine) = name.to_lowercase().strip_prefix("mpi_") {
            site.messages(routine.trim_end_matches('_'), routine.ends_with('_'));
            site.lend(call, routine.trim_end_matches('_'));
        }
    }
}

/// Its methods do nothing for a call whose arguments are not those of the routine.
struct Site {
    builder: Builder,
    arguments: Vec<Value>,
}

impl Site {
    fn pointer(&self, index: usize) -> Option<Value> {
        self.arguments.get(index).copied().filter(|it| it.ty() == self.builder.module().ptr())
    }

    fn word(&self, index: usize) -> Option<Value> {
        let (value, word) = (*self.arguments.get(index)?, self.builder.module().int(64));
        match self.pointer(index) {
            Some(pointer) => Some(self.builder.reinterpret(pointer, word)),
            None => value.ty().bits().map(|_| self.builder.resize(value, word)),
        }
    }

    fn call(&self, name: &str, arguments: &[Value]) -> Option<()> {
        hook(&self.builder, name, self.builder.module().void(), arguments);
        Some(())
    }

    fn buffer(&self, buffer: usize, factors: &[usize], how: Use) -> Option<()> {
        let module = self.builder.module();
        let factor =
            |&index: &usize| self.arguments.get(index).filter(|it| it.ty() == module.int(64));
        let bytes = factors
            .iter()
            .map(factor)
            .try_fold(module.const_i64(1), |all, it| Some(self.builder.mul(all, *it?)))?;
        self.call("buffer", &[self.pointer(buffer)?, bytes, use_code(&module, how)])
    }

    fn string(&self, text: usize, most: Option<Value>, how: Use) -> Option<()> {
        let text =
            self.pointer(text).filter(|it| !(it.is_variable() && it.is_constant_variable()))?;
        let module = self.builder.module();
        self.call(
            "string",
            &[text, most.unwrap_or(module.const_i64(i64::MAX)), use_code(&module, how)],
        )
    }

    fn literal(&self, index: usize) -> Option<String> {
        self.pointer(index).filter(|it| it.is_variable() && it.is_constant_variable())?.as_string()
    }

    /// The other values have been loaded by the caller.
    fn format(&self, format: usize) -> Option<()> {
        let text = self.literal(format)?;
        let mut next = format + 1;
        for conversion in text.replace("%%", "").split('%').skip(1) {
            let rest = conversion
                .trim_start_matches(|it: char| it.is_ascii_digit() || "-+ #.*'hlLjzt".contains(it));
            let options = &conversion[..conversion.len() - rest.len()];
            if rest.starts_with(['$', 'm']) {
                break;
            }
            next += options.matches('*').count() + 1;
            if rest.starts_with('s') && !options.ends_with('l') {
                let most = options.split_once('.').map(|(_, digits)| match digits {
                    "*" => self.word(next - 2),
                    _ => Some(self.builder.module().const_i64(digits.parse().unwrap_or(0))),
                });
                self.string(next - 1, most.flatten(), Read);
            }
        }
        Some(())
    }

    /// The numbers among the first `count` items that a format has read.
    fn scanned(&self, format: usize, count: Value) -> Option<()> {
        let (text, module) = (self.literal(format)?.replace("%%", ""), self.builder.module());
        for (index, conversion) in
            text.split('%').skip(1).filter(|it| !it.starts_with('*')).enumerate()
        {
            let rest = conversion.trim_start_matches(|it: char| it.is_ascii_digit());
            let kind = rest.trim_start_matches(['h', 'l', 'j', 'z', 't']);
            let bytes = match (&rest[..rest.len() - kind.len()], kind.chars().next()?) {
                (_, 's' | 'c') => 0,
                (_, letter) if !"diouxXaefgEG".contains(letter) => return None,
                ("", _) => 4,
                ("h", _) => 2,
                ("hh", _) => 1,
                _ => 8,
            };
            let is_set = self.builder.compare(
                IntPredicate::LLVMIntSGT,
                count,
                module.const_i32(index as i32),
            );
            let bytes = self.builder.select(is_set, module.const_i64(bytes), module.const_i64(0));
            self.call(
                "buffer",
                &[self.pointer(format + 1 + index)?, bytes, use_code(&module, Write)],
            );
        }
        Some(())
    }

    /// Lets the runtime replace each pointer that may be a device's.
    fn lend(&self, call: Value, routine: &str) {
        let module = self.builder.module();
        for index in (0..self.arguments.len()).filter(|&it| {
            self.pointer(it).is_some_and(|it| !it.is_constant() && !it.is(Opcode::LLVMAlloca))
        }) {
            let is_described =
                MESSAGES.iter().any(|it| it.0.contains(&routine) && it.1[0] == index);
            let arguments = [self.arguments[index], module.const_i32(is_described.into())];
            call.set_operand(index, hook(&self.builder, "pointer", module.ptr(), &arguments));
        }
    }

    /// Fortran passes numbers by reference.
    fn messages(&self, routine: &str, is_fortran: bool) -> Option<()> {
        let (builder, module) = (&self.builder, self.builder.module());
        let number = |index| match is_fortran {
            true => Some(builder.load(module.int(32), self.pointer(index)?)),
            false => self.arguments.get(index).copied().filter(|it| it.ty() == module.int(32)),
        };
        let query = |name: &str| {
            let name = if is_fortran { name.to_lowercase() + "_" } else { name.into() };
            *module.function(&name).unwrap_or_else(|| {
                let function = module.add_function(&name, module.void().function(&[]));
                function.set_linkage(Linkage::LLVMExternalWeakLinkage);
                function
            })
        };
        for &(_, [buffer, count, ty], how) in MESSAGES.iter().filter(|it| it.0.contains(&routine)) {
            let (mut address, mut code) = (self.word(buffer)?, use_code(&module, how));
            if routine.ends_with("bcast") {
                let arguments = [query("MPI_Comm_rank"), self.word(4)?, number(3)?];
                code = hook(builder, "role", module.int(32), &arguments);
            } else if routine.ends_with("reduce") && how == Read {
                // `MPI_IN_PLACE` is 1 or -1.
                let is_in_place =
                    builder.below(builder.add(address, module.const_i64(1)), module.const_i64(3));
                address = builder.select(is_in_place, self.word(1)?, address);
            }
            let (size, extent) = (query("MPI_Type_size"), query("MPI_Type_get_extent"));
            self.call("message", &[address, number(count)?, self.word(ty)?, size, extent, code]);
        }
        Some(())
    }
}
