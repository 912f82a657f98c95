//! `printf` becomes the driver's `vprintf`, which takes its arguments packed in memory.

use ferry_llvm::{Builder, Function, Module, Type};

pub fn lower(module: &Module) {
    // The fortified one has a flag before the format.
    for (name, format) in [("printf", 0), ("__printf_chk", 1)] {
        let declared = module.function(name).filter(|function| function.is_declaration());
        for call in declared.map(Function::call_sites).unwrap_or_default() {
            let (builder, arguments) = (Builder::before(call), call.arguments());
            let Some((&text, values)) = arguments.get(format..).and_then(<[_]>::split_first) else {
                continue;
            };
            let mut packed = module.ptr().zero();
            if !values.is_empty() {
                let layout =
                    module.structure(&values.iter().map(|value| value.ty()).collect::<Vec<Type>>());
                packed = builder.local(layout, "");
                packed.set_alignment(8);
                (0..).zip(values).for_each(|(index, &value)| {
                    _ = builder.store(value, builder.field(layout, packed, index))
                });
            }
            call.replace(builder.call_named("vprintf", module.int(32), &[text, packed]));
        }
    }
}
