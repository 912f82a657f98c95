//! The interfaces of stages that are not there yet.

pub mod ferry_device {
    use ferry_abi::unit::{Globalize, Unit};
    use ferry_diagnostic::Diagnostic;
    pub struct Image {
        pub object: Vec<u8>,
        pub ptx: String,
        pub warnings: Vec<Diagnostic>,
    }
    pub struct Options {
        pub libdevice: std::path::PathBuf,
        pub ptxas: Option<std::path::PathBuf>,
        pub globalize: Option<Globalize>,
        pub force_generic: Option<bool>,
        pub architectures: Vec<u32>,
    }
    pub fn link(_: &[Unit], _: &[Unit], o: &Options) -> Result<Image, Vec<Diagnostic>> {
        let _ = (&o.libdevice, &o.ptxas, o.globalize, o.force_generic, &o.architectures);
        Err(vec![Diagnostic::error("the device link is not there yet")])
    }
}
