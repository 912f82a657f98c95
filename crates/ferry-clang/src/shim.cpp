// Clang's driver and compiler as library calls. lib.rs documents each function and hook.

#include "queries.h"

#include "clang/Basic/Version.h"
#include "clang/CodeGen/CodeGenAction.h"
#include "clang/Driver/Compilation.h"
#include "clang/Driver/Driver.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Frontend/MultiplexConsumer.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/FrontendTool/Utils.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "clang/Options/Options.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Module.h"
#include "llvm/Option/ArgList.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/TimeProfiler.h"
#include "llvm/Support/Timer.h"
#include "llvm/TargetParser/Host.h"

using namespace clang;

namespace {

struct Text {
  const char *start;
  size_t length;
  Text(StringRef text) : start(text.data()), length(text.size()) {}
  StringRef str() const { return {start, length}; }
};

struct Report {
  Text file;
  Text flag;
  Text message;
  unsigned line;
  bool is_error;
  bool is_note;
};

struct Hooks {
  const char *output;
  const char *staged_output;
  Text source;
  const Counterpart *counterparts;
  size_t counterpart_count;
  void *context;
  bool (*show)(void *context, const Report *);
  void (*on_directive)(void *context);
  void (*transform)(void *context, LLVMModuleRef);
  void (*after_optimizer)(void *context, LLVMModuleRef);
};

// Prints the diagnostics that the hook lets through, each with its notes.
class FilteredPrinter : public TextDiagnosticPrinter {
  const Hooks &hooks;
  bool showing = true;

public:
  FilteredPrinter(DiagnosticOptions &options, const Hooks &hooks)
      : TextDiagnosticPrinter(llvm::errs(), options), hooks(hooks) {}

  void HandleDiagnostic(DiagnosticsEngine::Level level, const Diagnostic &diagnostic) override {
    PresumedLoc place;
    if (diagnostic.hasSourceManager())
      place = diagnostic.getSourceManager().getPresumedLoc(diagnostic.getLocation());
    SmallString<128> message;
    diagnostic.FormatDiagnostic(message);
    Report report{StringRef(place.isValid() ? place.getFilename() : ""),
                  diagnostic.getDiags()->getDiagnosticIDs()->getWarningOptionForDiag(diagnostic.getID()),
                  message.str(),
                  place.isValid() ? place.getLine() : 0,
                  level >= DiagnosticsEngine::Error,
                  level == DiagnosticsEngine::Note};
    bool is_shown = hooks.show(hooks.context, &report);
    showing = report.is_note ? showing : is_shown;
    if (showing)
      TextDiagnosticPrinter::HandleDiagnostic(level, diagnostic);
  }
};

// The driver runs for each step of one file's compilation, and would repeat its complaints.
struct OncePrinter : TextDiagnosticPrinter {
  using TextDiagnosticPrinter::TextDiagnosticPrinter;

  void HandleDiagnostic(DiagnosticsEngine::Level level, const Diagnostic &diagnostic) override {
    static llvm::StringSet<> printed;
    SmallString<128> message;
    diagnostic.FormatDiagnostic(message);
    if (printed.insert(message).second)
      TextDiagnosticPrinter::HandleDiagnostic(level, diagnostic);
  }
};

// Sees every `omp` pragma, even where its warning is off, as in a system header.
class PragmaWatch : public PPCallbacks {
  struct Handler : PragmaHandler {
    const Hooks &hooks;
    Handler(const Hooks &hooks) : PragmaHandler("omp"), hooks(hooks) {}
    void HandlePragma(Preprocessor &, PragmaIntroducer, Token &) override {
      hooks.on_directive(hooks.context);
    }
  };

  Preprocessor &preprocessor;
  Handler handler;
  bool installed = false;

public:
  PragmaWatch(Preprocessor &preprocessor, const Hooks &hooks) : preprocessor(preprocessor), handler(hooks) {}

  // The parser has its own handler in place by now. Removal goes by name, and frees nothing.
  void PragmaDirective(SourceLocation, PragmaIntroducerKind) override {
    if (std::exchange(installed, true))
      return;
    preprocessor.RemovePragmaHandler(&handler);
    preprocessor.AddPragmaHandler(&handler);
  }
};

class WatchedAction : public WrapperFrontendAction {
  const Hooks &hooks;

public:
  WatchedAction(std::unique_ptr<FrontendAction> action, const Hooks &hooks)
      : WrapperFrontendAction(std::move(action)), hooks(hooks) {}

  bool BeginSourceFileAction(CompilerInstance &compiler) override {
    // A precompiled header hides its pragmas.
    if (!compiler.getPreprocessorOpts().ImplicitPCHInclude.empty())
      hooks.on_directive(hooks.context);
    Preprocessor &preprocessor = compiler.getPreprocessor();
    preprocessor.addPPCallbacks(std::make_unique<PragmaWatch>(preprocessor, hooks));
    // The attribute forms are `[[omp::...]]` and `[[using omp: ...]]`.
    preprocessor.setTokenWatcher(
        [this, omp = preprocessor.getIdentifierInfo("omp"), after_omp = false](const Token &token) mutable {
          if (after_omp && token.isOneOf(tok::coloncolon, tok::colon))
            hooks.on_directive(hooks.context);
          after_omp = token.is(tok::identifier) && token.getIdentifierInfo() == omp;
        });
    return WrapperFrontendAction::BeginSourceFileAction(compiler);
  }
};

struct FinishAgain : ASTConsumer {
  ASTConsumer &consumer;
  explicit FinishAgain(ASTConsumer &consumer) : consumer(consumer) {}
  void HandleTranslationUnit(ASTContext &context) override { consumer.HandleTranslationUnit(context); }
};

class QueriedAction : public WrapperFrontendAction {
  const Hooks &hooks;

public:
  QueriedAction(std::unique_ptr<FrontendAction> action, const Hooks &hooks)
      : WrapperFrontendAction(std::move(action)), hooks(hooks) {}

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &compiler, StringRef file) override {
    std::unique_ptr<ASTConsumer> own = WrapperFrontendAction::CreateASTConsumer(compiler, file);
    if (!own)
      return nullptr;
    using namespace frontend;
    const FrontendOptions &options = compiler.getFrontendOpts();
    bool makes_code = llvm::is_contained({EmitObj, EmitAssembly, EmitBC, EmitLLVM}, options.ProgramAction) &&
                      options.ASTMergeFiles.empty() && !options.EmitSymbolGraph && !options.FixAndRecompile;
    CodeGenerator *generator = makes_code ? static_cast<CodeGenAction &>(*WrappedAction).getCodeGenerator() : nullptr;
    std::vector<std::unique_ptr<ASTConsumer>> consumers;
    // A mapper may call a function with variants, and a variant may map.
    consumers.push_back(describe_types(compiler, generator));
    consumers.push_back(emit_counterparts(compiler, generator, {hooks.counterparts, hooks.counterpart_count}));
    consumers.push_back(std::make_unique<FinishAgain>(*consumers.front()));
    consumers.push_back(std::move(own));
    return std::make_unique<MultiplexConsumer>(std::move(consumers));
  }
};

// Clang shows an optimiser's remark only in a file that it has opened, and it has read none of
// those that preprocessed text came from.
void open_original_files(CompilerInstance &compiler, const llvm::Module &module) {
  llvm::SmallPtrSet<const llvm::DIFile *, 16> seen;
  FileManager &files = compiler.getFileManager();
  for (const llvm::Function &function : module) {
    const llvm::DIFile *name = function.getSubprogram() ? function.getSubprogram()->getFile() : nullptr;
    if (!name || !seen.insert(name).second)
      continue;
    OptionalFileEntryRef file = files.getOptionalFileRef(name->getFilename());
    if (!file)
      file = files.getOptionalFileRef((name->getDirectory() + "/" + name->getFilename()).str());
    if (file && !file->isNamedPipe())
      compiler.getSourceManager().getOrCreateFileID(*file, SrcMgr::C_User);
  }
}

// Even the earliest extension point comes after some instrumentation, which must neither see the
// markers nor end up in device code.
void transform_before_any_pass(CompilerInstance &compiler, llvm::PassBuilder &builder, const Hooks &hooks) {
  builder.getPassInstrumentationCallbacks()->registerBeforeNonSkippedPassCallback(
      [&compiler, &hooks, done = false](StringRef, llvm::Any unit) mutable {
        auto *module = llvm::any_cast<const llvm::Module *>(&unit);
        if (!module || std::exchange(done, true))
          return;
        hooks.transform(hooks.context, llvm::wrap(*module));
        if (hooks.source.start)
          open_original_files(compiler, **module);
      });
}

struct AfterOptimizer : llvm::PassInfoMixin<AfterOptimizer> {
  const Hooks *hooks;
  explicit AfterOptimizer(const Hooks &hooks) : hooks(&hooks) {}
  static bool isRequired() { return true; }

  llvm::PreservedAnalyses run(llvm::Module &module, llvm::ModuleAnalysisManager &) {
    hooks->after_optimizer(hooks->context, llvm::wrap(&module));
    return llvm::PreservedAnalyses::none();
  }
};

bool execute(CompilerInstance &compiler, const Hooks &hooks) {
  if (!hooks.on_directive && !hooks.source.start)
    return ExecuteCompilerInvocation(&compiler);
  // What ExecuteCompilerInvocation does, but with our action around Clang's.
  compiler.LoadRequestedPlugins();
  std::vector<const char *> llvm_arguments{"ferry (LLVM option parsing)"};
  for (const std::string &argument : compiler.getFrontendOpts().LLVMArgs)
    llvm_arguments.push_back(argument.c_str());
  llvm::cl::ParseCommandLineOptions(llvm_arguments.size(), llvm_arguments.data());
  std::unique_ptr<FrontendAction> action = CreateFrontendAction(compiler);
  if (!action)
    return false;
  // The process ends soon, and freeing a syntax tree takes time.
  if (hooks.source.start)
    return compiler.ExecuteAction(*new QueriedAction(std::move(action), hooks));
  return compiler.ExecuteAction(*new WatchedAction(std::move(action), hooks));
}

// Does the work of `clang -cc1`.
bool compile(const driver::Command &job, DiagnosticsEngine &driver_diagnostics, const Hooks &hooks) {
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  llvm::cl::ResetAllOptionOccurrences();

  auto invocation = std::make_shared<CompilerInvocation>();
  ArrayRef<const char *> arguments = job.getArguments();
  if (!CompilerInvocation::CreateFromArgs(*invocation, arguments.drop_front(), driver_diagnostics,
                                          job.getExecutable()))
    return false;
  // A configuration file may ask for it, and Clang would then take the directives from Ferry.
  if (invocation->getLangOpts().OpenMP) {
    driver_diagnostics.Report(driver_diagnostics.getCustomDiagID(
        DiagnosticsEngine::Error, "Clang's own OpenMP is on: move '-fopenmp' flags to the command line"));
    return false;
  }
  CompilerInstance &compiler = *new CompilerInstance(invocation);
  compiler.createVirtualFileSystem();
  compiler.createDiagnostics(hooks.show ? new FilteredPrinter(compiler.getDiagnosticOpts(), hooks) : nullptr);

  FrontendOptions &frontend = compiler.getFrontendOpts();
  if (hooks.source.start) {
    FrontendInputFile &input = frontend.Inputs.front();
    // Under the original's own name, a line of that would be looked up in this text.
    std::string name = input.getFile() == "-" ? "<stdin>" : input.getFile().str() + ".ferry";
    input = FrontendInputFile(name, input.getKind());
    compiler.getPreprocessorOpts().addRemappedFile(
        name, llvm::MemoryBuffer::getMemBufferCopy(hooks.source.str(), name).release());
  }
  if (hooks.transform)
    compiler.getCodeGenOpts().PassBuilderCallbacks.push_back(
        [&](llvm::PassBuilder &builder) { transform_before_any_pass(compiler, builder, hooks); });
  if (hooks.after_optimizer)
    compiler.getCodeGenOpts().PassBuilderCallbacks.push_back([&](llvm::PassBuilder &builder) {
      builder.registerOptimizerLastEPCallback(
          [&](llvm::ModulePassManager &passes, auto...) { passes.addPass(AfterOptimizer(hooks)); });
    });

  if (!frontend.TimeTracePath.empty())
    llvm::timeTraceProfilerInitialize(frontend.TimeTraceGranularity, job.getExecutable());
  bool succeeded = execute(compiler, hooks) && !compiler.getDiagnostics().hasErrorOccurred();
  if (llvm::timeTraceProfilerEnabled()) {
    llvm::logAllUnhandledErrors(llvm::timeTraceProfilerWrite(frontend.TimeTracePath, ""), llvm::errs());
    llvm::timeTraceProfilerCleanup();
  }
  llvm::TimerGroup::printAll(llvm::errs());
  return succeeded;
}

// Sends a job's output to the staging file. The driver has by now named dependency files and the
// like after the real output.
void stage_output(driver::Command &job, const Hooks &hooks) {
  llvm::opt::ArgStringList arguments = job.getArguments();
  for (size_t index = 1; index < arguments.size(); index++)
    if (StringRef(arguments[index - 1]) == "-o" && StringRef(arguments[index]) == hooks.output)
      arguments[index] = hooks.staged_output;
  job.replaceArguments(arguments);
}

bool run_job(driver::Compilation &compilation, driver::Command &job, const Hooks &hooks) {
  DiagnosticsEngine &diagnostics = compilation.getDriver().getDiags();
  if (!job.getArguments().empty() && StringRef(job.getArguments().front()) == "-cc1") {
    if (compilation.getArgs().hasArg(options::OPT_v))
      job.Print(llvm::errs(), "\n", false);
    return compile(job, diagnostics, hooks);
  }
  const driver::Command *failed = nullptr;
  return compilation.ExecuteCommand(job, failed) == 0;
}

} // namespace

extern "C" bool ferry_clang_run(const char *const *words, size_t count, const Hooks *hooks) {
  ArrayRef<const char *> arguments(words, count);
  std::unique_ptr<DiagnosticOptions> options = CreateAndPopulateDiagOpts(arguments);
  auto *printer = new OncePrinter(llvm::errs(), *options);
  printer->setPrefix("ferry");
  DiagnosticsEngine diagnostics(DiagnosticIDs::create(), *options, printer);
  ProcessWarningOptions(diagnostics, *options, *llvm::vfs::getRealFileSystem(), false);

  driver::Driver driver(words[0], llvm::sys::getDefaultTargetTriple(), diagnostics);
  std::unique_ptr<driver::Compilation> compilation(driver.BuildCompilation(arguments));
  bool succeeded = compilation && !compilation->containsError() && !diagnostics.hasErrorOccurred();
  if (succeeded && compilation->getArgs().hasArg(options::OPT__HASH_HASH_HASH))
    compilation->getJobs().Print(llvm::errs(), "\n", true);
  else if (succeeded)
    for (driver::Command &job : compilation->getJobs()) {
      if (hooks->output)
        stage_output(job, *hooks);
      succeeded = succeeded && run_job(*compilation, job, *hooks);
    }
  llvm::outs().flush();
  return succeeded;
}

extern "C" void ferry_clang_parse(const char *const *words, size_t count, void *context,
                                  void (*accept)(void *context, Text name, const char *const *words,
                                                 size_t count, const char *value),
                                  void (*refuse)(void *context, Text message)) {
  llvm::BumpPtrAllocator allocator;
  llvm::SmallVector<const char *> expanded(words, words + count);
  llvm::cl::ExpansionContext expansion(allocator, llvm::cl::TokenizeGNUCommandLine);
  if (llvm::Error error = expansion.expandResponseFiles(expanded))
    return refuse(context, StringRef(llvm::toString(std::move(error))));

  llvm::opt::InputArgList list(expanded.begin(), expanded.end());
  for (unsigned next = 0; next < expanded.size();) {
    unsigned first = next;
    if (!*expanded[first]) {
      next++;
      continue;
    }
    std::unique_ptr<llvm::opt::Arg> argument =
        getDriverOptTable().ParseOneArg(list, next, llvm::opt::Visibility(options::ClangOption));
    if (!argument)
      return refuse(context, StringRef(std::string("`") + expanded[first] + "` needs a value"));
    accept(context, argument->getOption().getPrefixedName(), &expanded[first], next - first,
           argument->getNumValues() ? argument->getValue() : "");
  }
}

extern "C" const char *ferry_clang_version() { return CLANG_VERSION_STRING; }

// An address inside Clang's library.
extern "C" const void *ferry_clang_anchor() { return reinterpret_cast<const void *>(&getClangFullVersion); }
