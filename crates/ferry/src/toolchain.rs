//! Finds the parts that Ferry uses but does not carry: Clang, Flang, libomp, libdevice and `ptxas`.

use crate::assets;
use crate::failure::Result;
use ferry_diagnostic::Diagnostic;
use std::env;
use std::path::{Path, PathBuf};

pub const INSTALL_CLANG: &str =
    "run `apt install clang-22`, or `conda install -c conda-forge clangxx=22`";
pub const INSTALL_LIBCLANG: &str =
    "run `apt install libclang1-22`, or `conda install -c conda-forge libclang=22`";
pub const INSTALL_FLANG: &str = "run `apt install flang-22`";
pub const INSTALL_LINKER: &str =
    "run `apt install binutils`, or `conda install -c conda-forge binutils`";
pub const INSTALL_LIBOMP: &str =
    "run `apt install libomp-22-dev`, or `conda install -c conda-forge llvm-openmp`";
pub const INSTALL_NVIDIA: &str = "set CUDA_HOME to a CUDA toolkit, or run `python3 -m pip install \
    --no-deps --target ~/.local/share/ferry nvidia-nvvm==13.0.88 nvidia-cuda-nvcc==13.0.88`";

/// The `clang` that belongs to the library in this process. It runs only as an assembler, but its
/// place decides where Clang's own headers and configuration files are.
pub fn clang() -> Result<PathBuf> {
    let major = ferry_clang::version().split('.').next().unwrap_or_default();
    let beside_library =
        ferry_clang::library().and_then(|file| Some(file.parent()?.join("../bin")));
    let usual = [format!("/usr/lib/llvm-{major}/bin"), ferry_clang::PROGRAMS_AT_BUILD_TIME.into()];
    let folders = beside_library.into_iter().chain(usual.map(PathBuf::from)).chain(search_path());
    let mut files =
        folders.filter_map(|folder| folder.join(format!("clang-{major}")).canonicalize().ok());
    // ccache and distcc put links of that name on the path.
    let found = files.find(|file| {
        file.file_name().is_some_and(|name| name.to_string_lossy().starts_with("clang"))
    });
    found.ok_or_else(|| missing(&format!("Clang {major}"), INSTALL_CLANG).into())
}

/// The Flang of Clang's version. `fir-opt` and `tco` are beside it.
pub fn flang() -> Result<PathBuf> {
    let major = ferry_clang::version().split('.').next().unwrap_or_default();
    let beside_clang = clang().ok().and_then(|clang| Some(clang.parent()?.to_owned()));
    let folders = beside_clang.into_iter().chain(search_path());
    let mut files = folders.map(|folder| folder.join(format!("flang-{major}")));
    let found = files.find(|file| file.is_file()).and_then(|file| file.canonicalize().ok());
    found.ok_or_else(|| {
        missing(&format!("Flang {major}, which Fortran needs,"), INSTALL_FLANG).into()
    })
}

/// The archive with Fortran's input, output and intrinsics.
pub fn flang_runtime() -> Option<PathBuf> {
    let major = ferry_clang::version().split('.').next()?;
    let folder = flang().ok()?.parent()?.with_file_name("lib/clang").join(major).join("lib");
    let mut targets = std::fs::read_dir(folder).ok()?.flatten();
    targets.find_map(|it| Some(it.path().join("libflang_rt.runtime.a")).filter(|it| it.is_file()))
}

pub fn llvm_tool(name: &str) -> Result<PathBuf> {
    let remedy = "run `apt install llvm-22`, or `conda install -c conda-forge llvm-tools=22`";
    let path = Some(clang()?.with_file_name(name)).filter(|path| path.exists());
    path.ok_or_else(|| missing(name, remedy).into())
}

/// The `ld` that Clang runs unless it is told otherwise.
pub fn linker(clang: Option<&Path>) -> Option<PathBuf> {
    let folders = clang.and_then(Path::parent).map(Path::to_owned).into_iter().chain(search_path());
    folders.map(|folder| folder.join("ld")).find(|file| file.is_file())
}

/// Whether bfd and gold can link bitcode. conda-forge's LLVM has no plug-in for them.
pub fn has_linker_plug_in(clang: &Path) -> bool {
    ["lib", "lib64"].iter().any(|folder| {
        let folder = clang.ancestors().nth(2).unwrap_or(clang).join(folder);
        folder.join("LLVMgold.so").is_file()
    })
}

pub fn libomp(clang: &Path) -> Option<PathBuf> {
    let libraries = clang.parent()?.parent()?.join("lib");
    let triple = format!("{}-unknown-linux-gnu", env::consts::ARCH);
    let folders = [libraries.join(triple), libraries.with_file_name("lib64"), libraries];
    let folders = folders.into_iter().chain(system_library_folders());
    folders.map(|folder| folder.join("libomp.so")).find(|file| file.is_file())
}

/// Where the linker and the loader look without being told.
pub fn system_library_folders() -> [PathBuf; 4] {
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH.replace("pc64", "pc64le"));
    [&multiarch, "/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from)
}

/// NVIDIA's bitcode library of math functions. `cuda_path` is the value of `--cuda-path`.
pub fn libdevice(cuda_path: Option<&Path>) -> Result<PathBuf> {
    in_cuda(cuda_path, "nvvm/libdevice/libdevice.10.bc")
        .ok_or_else(|| missing("NVIDIA's libdevice", INSTALL_NVIDIA).into())
}

pub fn ptxas(cuda_path: Option<&Path>) -> Option<PathBuf> {
    in_cuda(cuda_path, "bin/ptxas")
}

fn in_cuda(cuda_path: Option<&Path>, file: &str) -> Option<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let wheels =
        assets::user_folder("XDG_DATA_HOME", ".local/share").map(|f| f.join("nvidia/cu13"));
    let of_nvcc = search_path().filter_map(|folder| prefix_of(&folder.join("nvcc")));
    // A conda environment has LLVM and CUDA under one prefix.
    let of_clang = clang().ok().and_then(|clang| prefix_of(&clang));
    let usual = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr"].map(PathBuf::from);
    // `sudo make install` runs with another home than the one in which Ferry was set up.
    let at_build_time =
        option_env!("HOME").map(|h| Path::new(h).join(".local/share/ferry/nvidia/cu13"));
    let given = cuda_path.map(Path::to_owned).into_iter().chain(named);
    let roots =
        given.chain(wheels).chain(of_nvcc).chain(of_clang).chain(usual).chain(at_build_time);
    roots.map(|root| root.join(file)).find(|file| file.exists())
}

/// `/opt/x` for `/opt/x/bin/program`.
fn prefix_of(program: &Path) -> Option<PathBuf> {
    Some(program.canonicalize().ok()?.parent()?.parent()?.to_owned())
}

pub fn search_path() -> impl Iterator<Item = PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>().into_iter()
}

pub fn missing(part: &str, remedy: &str) -> Diagnostic {
    Diagnostic::error(format!("{part} was not found")).help(remedy)
}
