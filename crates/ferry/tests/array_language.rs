//! The builder library's example reaches every device through `ferry-cc`.

#[path = "../../../examples/array-language/compile.rs"]
mod compile;
#[path = "../../../examples/array-language/generate.rs"]
mod generate;
#[path = "../../../examples/array-language/syntax.rs"]
mod syntax;

use std::process::Command;

#[test]
fn runs_on_host_threads_and_devices() {
    let folder = tempfile::tempdir().unwrap();
    let (object, program) = (folder.path().join("waves.o"), folder.path().join("waves"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/array-language/waves.arr");
    compile::compile(source, &object).unwrap();
    let link =
        Command::new(env!("CARGO_BIN_EXE_ferry-cc")).arg(object).arg("-o").arg(&program).status();
    assert!(link.unwrap().success());
    for device in ["sim", "cpu"] {
        let mut run = Command::new(&program);
        let output = run.env("FERRY_DEVICE", device).env("OMP_NUM_THREADS", "3").output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert_eq!(String::from_utf8_lossy(&output.stdout), "625375\n1000000\n0\n", "{device}");
    }
}
