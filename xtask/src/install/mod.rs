//! `cargo xtask try-install`: each way to install the last commit, as a user without root.
//!
//! Each builds from a clone, deletes that, and then uses Ferry where neither this repository nor
//! anything that Cargo built or fetched can be seen.

mod sandbox;

use crate::{setup, shell};
use anyhow::{Context, Result};
use clap::ValueEnum;
use sandbox::Sandbox;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
pub struct Arguments {
    /// All of them, if none is named
    routes: Vec<Route>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Route {
    /// `cargo install --git`, and `ferry doctor` when parts are missing
    Git,
    /// The archive and the Debian package
    Packages,
    /// LLVM from conda-forge, for which `micromamba` must be on the path
    Conda,
}

const DEBIAN_LLVM: &str = "/usr/lib/llvm-22";
const DEBIAN_LIBCLANG: &str = "/usr/lib/llvm-22/lib/libclang-22.so.1";
const DEBIAN_FLANG: &str = "/usr/lib/llvm-22/bin/flang-22";
const DEBIAN_LIBOMP: &str = "/usr/lib/llvm-22/lib/libomp.so";

pub fn run(arguments: &Arguments) -> Result<()> {
    setup::install(&["bubblewrap", "cmake", "git", "make"])?;
    let named = Some(&arguments.routes[..]).filter(|routes| !routes.is_empty());
    for route in named.unwrap_or(Route::value_variants()) {
        println!("\nTrying the route {route:?}.");
        let folder = tempfile::tempdir()?;
        let trial = Trial::new(folder.path())?;
        match route {
            Route::Git => trial.git()?,
            Route::Packages => trial.packages()?,
            Route::Conda => trial.conda()?,
        }
        println!("The route {route:?} works.");
    }
    Ok(())
}

struct Trial {
    /// The same for all trials, so that they share most of their builds.
    work: PathBuf,
    checkout: PathBuf,
    cargo_home: PathBuf,
    user: Sandbox,
}

impl Trial {
    fn new(folder: &Path) -> Result<Self> {
        let checkout = shell::fresh_folder("installs/checkout")?;
        shell::run(Command::new("git").args(["clone", "--quiet", "."]).arg(&checkout))?;
        let mut copy = Command::new("cp");
        shell::run(
            copy.args(["-r", "tests/project", "examples/heat.c", "examples/wave.f90"]).arg(folder),
        )?;
        let cargo_home = std::env::var_os("CARGO_HOME").context("run this through Cargo")?.into();
        let work = shell::target().join("installs").canonicalize()?;
        Ok(Self { work, checkout, cargo_home, user: Sandbox::new(folder)? })
    }

    fn git(&self) -> Result<()> {
        let prefix = self.user.folder.join("prefix");
        // Cargo takes an earlier commit's build for that of any other from the same URL.
        shell::run(&mut self.cargo("clean --release --workspace"))?;
        shell::fresh_folder("installs/build/embedded")?;
        let mut install = self.cargo("install --locked ferry --git");
        install.arg(format!("file://{}", self.checkout.display()));
        shell::show(install.arg("--root").arg(&prefix))?;
        let user = self.leave_checkout()?.with_programs(&prefix);
        follow_doctor(&user)?;
        use_ferry(&user)?;
        use_fortran(&user)?;
        let without_flang = user.without(Path::new(DEBIAN_FLANG));
        use_ferry(&without_flang)?;
        without_flang.expect("ferry doctor", &["apt install flang-22"])?;
        without_flang.expect("! ferry-fc wave.f90", &["Flang 22", "apt install flang-22"])?;
        for (part, file, package) in [
            ("Clang", "/usr/lib/llvm-22/bin", "clang-22"),
            ("libclang", DEBIAN_LIBCLANG, "libclang1-22"),
            ("libomp", DEBIAN_LIBOMP, "libomp-22-dev"),
            ("linker", "/usr/bin/ld", "binutils"),
        ] {
            let texts = [&format!("MISSING  {part} ")[..], &format!("apt install {package}")];
            user.without(Path::new(file)).expect("! ferry doctor", &texts)?;
        }
        Ok(())
    }

    fn packages(&self) -> Result<()> {
        shell::show(&mut self.cargo("xtask package"))?;
        let copy = format!("cp '{}'/build/package/ferry* .", self.work.display());
        self.user.run(&copy)?;
        let user = self.leave_checkout()?;
        user.run("mkdir archive; tar -xf ferry-*.tar.gz -C archive --strip-components=1")?;
        user.expect("apt-get install --simulate ./ferry_*.deb", &["Inst ferry"])?;
        user.run("dpkg-deb -x ferry_*.deb package")?;
        follow_doctor(&user.with_programs(&user.folder.join("archive")))?;
        for prefix in ["archive", "package/usr"] {
            use_ferry(&user.with_programs(&user.folder.join(prefix)))?;
            use_fortran(&user.with_programs(&user.folder.join(prefix)))?;
            user.run(&format!(
                "ls {prefix}/share/{{man/man1/ferry-cc.1*,bash-completion/*/ferry}}"
            ))?;
        }
        Ok(())
    }

    fn conda(&self) -> Result<()> {
        let manual = fs::read_to_string("docs/installing.md")?;
        let create = manual.lines().find(|line| line.starts_with("micromamba create"));
        let create = create.context("docs/installing.md makes no environment")?;
        // It lasts from trial to trial, since Cargo would otherwise keep objects of another one.
        let conda = shell::target().join("conda");
        fs::create_dir_all(&conda)?;
        let conda = conda.canonicalize()?;
        let builder = self.user.with_writable(&conda).with_writable(&self.work);
        without_debian_llvm(&builder.with_writable(&self.cargo_home))?.run(&format!(
            "export MAMBA_ROOT_PREFIX='{}' MAMBA_ALWAYS_YES=true CARGO_INSTALL_ROOT=$PWD/prefix
            export CARGO_TARGET_DIR='{}'/conda-build; cd '{}'
            export RUSTUP_HOME=${{RUSTUP_HOME:-$HOME/.rustup}} HOME=$MAMBA_ROOT_PREFIX
            eval \"$(micromamba shell hook --shell bash)\"
            test -d \"$MAMBA_ROOT_PREFIX/envs/ferry\" || {create}
            micromamba activate ferry
            cargo install --locked --path crates/ferry",
            conda.display(),
            self.work.display(),
            self.checkout.display(),
        ))?;
        let user = without_debian_llvm(&self.leave_checkout()?.with_writable(&conda))?;
        use_ferry(&user.with_programs(&user.folder.join("prefix")))
    }

    fn cargo(&self, arguments: &str) -> Command {
        let mut command = shell::cargo(arguments);
        command.current_dir(&self.checkout).env_remove("FERRY_RUNTIME");
        command.env("CARGO_TARGET_DIR", self.work.join("build"));
        command
    }

    fn leave_checkout(&self) -> Result<Sandbox> {
        fs::remove_dir_all(&self.checkout)?;
        let hidden = [&self.work, shell::repository(), &self.cargo_home];
        Ok(hidden.into_iter().fold(self.user.clone(), |user, folder| user.without(folder)))
    }
}

fn without_debian_llvm(user: &Sandbox) -> Result<Sandbox> {
    let mut find = Command::new("find");
    find.args(["/usr/lib", "-maxdepth", "2", "-type", "f", "-regextype", "egrep", "-regex"]);
    let libraries = shell::read(find.arg(".*/lib(LLVM|clang|omp).*"))?;
    let paths = libraries.lines().chain([DEBIAN_LLVM]);
    Ok(paths.fold(user.clone(), |user, path| user.without(Path::new(path))))
}

/// A new user has no libdevice, and runs the command that `ferry doctor` gives for it.
fn follow_doctor(user: &Sandbox) -> Result<()> {
    let report = user.expect("! ferry doctor", &["MISSING  libdevice"])?;
    let remedy = report.split('`').find(|text| text.contains("pip install"));
    user.run(remedy.context("`ferry doctor` gives no command")?).map(drop)
}

fn use_ferry(user: &Sandbox) -> Result<()> {
    user.expect("rm -rf ~/.cache/ferry; ferry doctor", &["ok       ptxas", "runs on cpu, sim"])?;
    user.expect(
        "ferry-cc -O2 heat.c -o heat; ./heat 48 10; ferry check heat -- 48 10; ferry explain heat",
        &["correct", "no errors and no warnings", "on sm_90"],
    )?;
    let build = "rm -rf build; CC=ferry-cc CXX=ferry-cxx cmake -S project -B build \
            -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=1
        cmake --build build; build/main; build/app";
    user.expect(build, &["sum 12450, on a device", "12450, from C++"]).map(drop)
}

fn use_fortran(user: &Sandbox) -> Result<()> {
    let lines = "ferry-fc -O2 wave.f90 -o wave; ./wave; ferry check wave.f90";
    user.expect(lines, &["no errors and no warnings"]).map(drop)
}
