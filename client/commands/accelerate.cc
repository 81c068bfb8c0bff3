#include "client/commands/commands.h"
#ifdef GPUFERRY_HAS_ACCELERATOR
#include <unistd.h>

#include "client/programs/accelerator_summary.h"
#include "client/programs/supervise.h"
#include "lib/base/files.h"
#include "lib/base/process.h"
#include "lib/base/state_folder.h"
#include "lib/base/text.h"
#include "lib/output/text/text.h"
#endif

namespace gpuferry {
namespace {

struct AccelerateRequest {
  bool quiet = false;
  std::vector<std::string> words_before_dashes;
};

#ifdef GPUFERRY_HAS_ACCELERATOR

// LD_PRELOAD cannot name a path with one of these.
constexpr const char* kPreloadSeparators = " :$";

// An environment can lie in a folder such as "My Projects", so a link stands in for its library.
absl::StatusOr<std::string> LinkTo(const std::string& library) {
  ASSIGN_OR_RETURN(const StateFolder links, MakeStateFolder("links"));
  std::string link = fmt::format("{}/libgpuferry-accelerator-{:x}.so", links.path,
                                 std::hash<std::string>()(library));
  if (link.find_first_of(kPreloadSeparators) != std::string::npos) {
    return WithHint(BadInput("LD_PRELOAD cannot name {}: its path has a space, a colon or a $",
                             Quoted(library)),
                    "install gpuferry in another folder, or set XDG_STATE_HOME to one");
  }
  if (symlink(library.c_str(), link.c_str()) == 0 || errno == EEXIST) return link;
  return SystemError("cannot make the link " + Quoted(link));
}

absl::Status Preload() {
  ASSIGN_OR_RETURN(std::string library, InstalledLibrary("libgpuferry-accelerator.so"));
  if (library.find_first_of(kPreloadSeparators) != std::string::npos) {
    ASSIGN_OR_RETURN(library, LinkTo(library));
  }
  // After any others, since an allocator or a sanitizer has to come first.
  const std::optional<std::string> others = EnvironmentValue("LD_PRELOAD");
  setenv("LD_PRELOAD", (others ? *others + ":" + library : library).c_str(), 1);
  return absl::OkStatus();
}

absl::StatusOr<int> RunAccelerated(const Context& context, const AccelerateRequest& request) {
  if (context.program.empty() || !request.words_before_dashes.empty()) {
    return WithHint(BadInput("accelerate needs a command, after --"),
                    "for example: gpuferry accelerate -- python serve.py");
  }
  const accelerator::Settings settings;
  if (const accelerator::Variable* bad = settings.bad_variable()) {
    return BadInput("{} must be a whole number from {} to {}, not {}", bad->name, bad->least,
                    bad->most, Quoted(*EnvironmentValue(bad->name)));
  }
  if (settings.on()) RETURN_IF_ERROR(Preload());
  if (request.quiet) Become(context.program);

  int fd = -1;
  const accelerator::Tally* tally = accelerator::Tally::Share(&fd);
  if (tally == nullptr)
    return WithHint(SystemError("cannot share memory with the program"), "--quiet needs none");
  ASSIGN_OR_RETURN(const ProgramEnd end, Supervise(context.program, fd));
  if (end.started) PrintLine("gpuferry", SummaryLine(*tally, settings));
  if (const output::Grid grid = SummaryGrid(*tally, settings);
      context.details && !grid.rows.empty())
    fputs(("\n" + output::RenderGrid(grid, context.err)).c_str(), stderr);
  EndLike(end.wait_status);
}

#else

absl::StatusOr<int> RunAccelerated(const Context& /*context*/,
                                   const AccelerateRequest& /*request*/) {
  return BadInput("accelerate needs Linux on x86-64");
}

#endif

}  // namespace

std::vector<Command> AccelerateCommands(const Context& context) {
  const auto request = std::make_shared<AccelerateRequest>();
  return {
      {.name = std::string(kAccelerateCommand),
       .summary = "Run an unchanged program, with its large pageable copies made faster.",
       .examples =
           R"(It needs no daemon, and exits as the program does. At the end, one line on standard error says what
was sped up, and --details adds what was left alone. GPUFERRY_ACCELERATE_MEMCPY=0 leaves memcpy alone,
and GPUFERRY_ACCELERATE=0 everything.

Examples:
  gpuferry accelerate -- python serve.py
  gpuferry accelerate --details -- torchrun --nproc-per-node 8 train.py)",
       .flags = {{"command", "COMMAND", "After --: the program and its arguments",
                  Append(request->words_before_dashes), /*required=*/false, /*repeated=*/true},
                 {"-q,--quiet", "", "Print nothing, and let the program replace this process",
                  Into(request->quiet)}},
       .action = [&context, request] { return RunAccelerated(context, *request); }}};
}

}  // namespace gpuferry
