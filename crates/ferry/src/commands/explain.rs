//! `ferry explain`: each kernel's mode and costs, and the reasons for them, from the side table.

use super::print;
use crate::failure::{Failure, Result};
use crate::program::{Program, ProgramArguments};
use crate::toolchain;
use ferry_abi::side_table::{
    Decision, Grid, Home, Kernel, Mode, Remark, Role, SideTable, Variable,
};
use ferry_diagnostic::{Diagnostic, Location};
use serde::Serialize;
use std::collections::HashMap;
use std::fmt;
use std::process::{Command, ExitCode};

/// Of more kernels, only the summary is printed.
const MOST_DETAILED: usize = 12;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Explain only the kernels whose `file:line`, lambda or name contains this
    #[arg(long, value_name = "TEXT")]
    kernel: Option<String>,
    /// Give the details of each kernel, however many there are
    #[arg(long)]
    all: bool,
    /// The GPU for which to count registers
    #[arg(long, default_value = "sm_90", value_name = "sm_NN")]
    arch: String,
    #[command(flatten)]
    program: ProgramArguments,
}

#[derive(Serialize)]
struct Explanation<'a> {
    architecture: &'a str,
    kernels: Vec<KernelReport<'a>>,
    #[serde(skip)]
    has_details: bool,
}

#[derive(Serialize)]
struct KernelReport<'a> {
    name: &'a str,
    location: &'a Location,
    #[serde(skip_serializing_if = "Option::is_none")]
    lambda: Option<&'a Location>,
    role: Role,
    mode: Mode,
    mode_reasons: &'a [Remark],
    launch: &'static str,
    plan: &'a [Decision],
    barriers: u32,
    shared_bytes: u64,
    record_bytes: u64,
    uses_sharing_stack: bool,
    #[serde(flatten)]
    resources: Resources,
    variables: Vec<&'a Variable>,
}

/// What `ptxas` reports for a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
struct Resources {
    registers: Option<u64>,
    stack_bytes: Option<u64>,
    spill_bytes: Option<u64>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let program = arguments.program.prepare(&["-O2"])?;
    let table = program.side_table()?;
    let resources = assemble(&program, &arguments.arch)?;
    let report = |kernel| KernelReport::new(kernel, &table, &resources);
    let mut kernels: Vec<_> = table.kernels.iter().map(report).collect();
    kernels.sort_by_key(|kernel| kernel.location);
    if let Some(text) = &arguments.kernel {
        let count = kernels.len();
        kernels.retain(|it| it.place().contains(text) || it.name.contains(text));
        if kernels.is_empty() {
            return Err(Failure::new(format!("none of the {count} kernels matches `{text}`")));
        }
    }
    let has_details = arguments.all || kernels.len() <= MOST_DETAILED;
    let explanation = Explanation { architecture: &arguments.arch, kernels, has_details };
    print(&match arguments.json {
        true => serde_json::to_string_pretty(&explanation).expect("it is plain data") + "\n",
        false => explanation.to_string(),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn assemble(program: &Program, architecture: &str) -> Result<HashMap<String, Resources>> {
    let Some(ptxas) = toolchain::ptxas(None) else { return Ok(HashMap::new()) };
    let file = program.scratch.path("image.ptx");
    std::fs::write(&file, program.ptx()?).map_err(Failure::cannot("write", &file))?;
    let mut command = Command::new(&ptxas);
    command.args(["-v", "-arch", architecture]).arg(&file).arg("-o").arg(file.with_extension("o"));
    let output = command.output().map_err(Failure::cannot("run", &ptxas))?;
    let log = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        let warning = Diagnostic::warning(format!("ptxas counted no registers for {architecture}"));
        warning.note(log.trim()).emit();
    }
    Ok(read_resources(&log))
}

fn read_resources(log: &str) -> HashMap<String, Resources> {
    let mut functions = HashMap::<String, Resources>::new();
    let mut name = "";
    for line in log.lines() {
        let before = |words| line.split_once(words)?.0.rsplit(' ').next()?.parse().ok();
        name = line.split_once("Function properties for ").map_or(name, |(_, name)| name.trim());
        let function = functions.entry(name.to_owned()).or_default();
        function.registers = function.registers.or(before(" registers"));
        function.stack_bytes = function.stack_bytes.or(before(" bytes stack frame"));
        function.spill_bytes = function.spill_bytes.or(before(" bytes spill stores"));
    }
    functions
}

impl<'a> KernelReport<'a> {
    fn new(
        kernel: &'a Kernel,
        table: &'a SideTable,
        resources: &HashMap<String, Resources>,
    ) -> Self {
        let variables = kernel.globalized.iter().filter_map(|&i| table.variables.get(i as usize));
        Self {
            name: kernel.entry(true),
            location: &kernel.location,
            lambda: kernel.lambda.as_ref(),
            role: kernel.role,
            mode: kernel.mode,
            mode_reasons: &kernel.mode_reasons,
            launch: match kernel.grid {
                Grid::OneTeam => "one team",
                Grid::Cover { .. } => "one thread for each iteration",
                Grid::CoverTeams { .. } => "one team for each iteration",
                Grid::OverThreads { .. } => "iterations spread over all threads",
                Grid::OverTeams { .. } => "work spread over teams",
            },
            plan: &kernel.plan,
            barriers: kernel.barrier_count,
            shared_bytes: kernel.shared_bytes,
            record_bytes: kernel.record_bytes,
            uses_sharing_stack: kernel.uses_sharing_stack,
            resources: resources.get(kernel.entry(true)).copied().unwrap_or_default(),
            variables: variables.collect(),
        }
    }

    fn place(&self) -> String {
        let lambda = self.lambda.map(|it| format!(", for {it}"));
        format!("{}{}", self.location, lambda.unwrap_or_default())
    }

    /// What it pays for, the dearest kind first, each with its amount and its words.
    fn costs(&self) -> [(u64, String); 7] {
        let Resources { registers, stack_bytes, spill_bytes } = self.resources;
        let bytes = |count: Option<u64>, what| {
            (count.unwrap_or(0), format!("{} bytes {what}", count.unwrap_or(0)))
        };
        let is_generic = self.mode == Mode::Generic;
        [
            (is_generic.into(), "generic mode".into()),
            (self.uses_sharing_stack.into(), "data-sharing stack".into()),
            bytes(Some(self.record_bytes), "of team record"),
            bytes(spill_bytes, "spilled"),
            bytes(stack_bytes, "of stack"),
            (self.barriers.into(), format!("barriers: {}", self.barriers)),
            (registers.unwrap_or(0), format!("registers: {}", registers.unwrap_or(0))),
        ]
    }

    fn write(&self, f: &mut fmt::Formatter, architecture: &str) -> fmt::Result {
        let role = match self.role {
            Role::Region => "kernel",
            Role::Constructor => "constructor kernel",
            Role::Destructor => "destructor kernel",
        };
        writeln!(f, "{}: {role} {}", self.location, self.name)?;
        let mode = match self.mode {
            Mode::Flat => "flat: no runtime state, as in CUDA",
            Mode::Spmd => "SPMD: all threads run the team's code, and one has its side effects",
            Mode::Generic => "generic: a main thread hands regions to waiting workers",
        };
        self.lambda.iter().try_for_each(|place| writeln!(f, "  lambda         {place}"))?;
        writeln!(f, "  mode           {mode}")?;
        write_remarks(f, "  because        ", self.mode_reasons)?;
        writeln!(f, "  launch         {}", self.launch)?;
        write_plan(f, self.plan, self.location)?;
        writeln!(f, "  barriers       {}", self.barriers)?;
        writeln!(f, "  shared memory  {} bytes", self.shared_bytes)?;
        if self.record_bytes > 0 {
            writeln!(f, "  team record    {} bytes", self.record_bytes)?;
        }
        if let Some(registers) = self.resources.registers {
            write!(f, "  registers      {registers} on {architecture}")?;
            if let Some(bytes @ 1..) = self.resources.stack_bytes {
                write!(f, ", with a stack frame of {bytes} bytes")?;
            }
            if let Some(bytes @ 1..) = self.resources.spill_bytes {
                write!(f, ", spilling {bytes} bytes")?;
            }
            writeln!(f)?;
        }
        if self.variables.is_empty() {
            writeln!(f, "  variables      all on the stack")?;
        }
        self.variables.iter().try_for_each(|variable| write_variable(f, variable))
    }
}

fn write_plan(f: &mut fmt::Formatter, plan: &[Decision], kernel: &Location) -> fmt::Result {
    // A refusal without a place holds for the whole program, and so is said once.
    let refusals = || plan.iter().filter_map(|decision| decision.refusal.as_ref());
    if let Some(general) = refusals().find(|refusal| refusal.location.file.is_empty()) {
        return writeln!(f, "  plan           the plain form, since {}", general.text);
    }
    for (index, Decision { location, form, refusal }) in plan.iter().enumerate() {
        write!(f, "  {:<15}", if index == 0 { "plan" } else { "" })?;
        if location != kernel {
            write!(f, "{location}: ")?;
        }
        writeln!(f, "may {}{form}", if refusal.is_some() { "not " } else { "" })?;
        write_remarks(f, &" ".repeat(19), refusal.as_slice())?;
    }
    Ok(())
}

fn write_variable(f: &mut fmt::Formatter, variable: &Variable) -> fmt::Result {
    let home = match variable.home {
        Home::Stack => "on the stack",
        Home::SharedMemory => "in shared memory",
        Home::TeamRecord => "in the team record, in global memory",
        Home::SharingStack => "on the data-sharing stack, in global memory",
    };
    let size = variable.size.map_or("sized at run time".into(), |size| format!("{size} bytes"));
    writeln!(f, "  variable `{}` ({}), {size}, is {home}", variable.name, variable.location)?;
    write_remarks(f, "    escapes      ", &variable.escape)?;
    for (heading, text) in [("because", &variable.reason), ("to avoid it", &variable.advice)] {
        if !text.is_empty() {
            writeln!(f, "    {heading:<13}{text}")?;
        }
    }
    Ok(())
}

fn write_remarks(f: &mut fmt::Formatter, heading: &str, remarks: &[Remark]) -> fmt::Result {
    for (index, Remark { location, text }) in remarks.iter().enumerate() {
        let shown = if index == 0 { heading } else { "" };
        let place = if location.file.is_empty() { String::new() } else { format!("{location}: ") };
        writeln!(f, "{shown:<0$}{place}{text}", heading.len())?;
    }
    Ok(())
}

impl Explanation<'_> {
    fn summarize(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut rows: Vec<_> =
            self.kernels.iter().map(|it| (it.place(), it.launch, it.costs())).collect();
        rows.sort_by_cached_key(|(.., costs)| {
            std::cmp::Reverse(costs.each_ref().map(|cost| cost.0))
        });
        let width = rows.iter().map(|row| row.0.chars().count()).max().unwrap_or(0);
        writeln!(f, "{} kernels, the costliest first:", rows.len())?;
        for (place, launch, costs) in rows {
            let paid = costs.into_iter().filter(|cost| cost.0 != 0).map(|cost| cost.1);
            writeln!(
                f,
                "  {place:<width$}  {}",
                paid.chain([launch.into()]).collect::<Vec<_>>().join(", ")
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.kernels.len() > 1 {
            self.summarize(f)?;
        }
        if !self.has_details {
            return writeln!(f, "\nFor details, add `--kernel FILE:LINE` or `--all`.");
        }
        for kernel in &self.kernels {
            if self.kernels.len() > 1 {
                writeln!(f)?;
            }
            kernel.write(f, self.architecture)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callee_does_not_hide_its_kernels_resources() {
        let log = "ptxas info    : Function properties for k\n    \
            16 bytes stack frame, 8 bytes spill stores, 4 bytes spill loads\n\
            ptxas info    : Used 32 registers, used 1 barriers\n\
            ptxas info    : Function properties for callee\n    \
            0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n";
        let expected =
            Resources { registers: Some(32), stack_bytes: Some(16), spill_bytes: Some(8) };
        assert_eq!(read_resources(log)["k"], expected);
    }
}
