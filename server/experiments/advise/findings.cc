#include "server/experiments/advise/findings.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "lib/model/cases.h"
#include "lib/model/fix_advice.h"
#include "lib/model/fixes.h"
#include "lib/model/run.h"
#include "lib/model/strategy_code.h"
#include "server/experiments/pipelines/strategy_advice.h"

namespace gpuferry {
namespace {

// A more involved strategy has to be this many times as fast.
constexpr double kWorthwhileGain = 1.03;

// A strategy with its one-off cost.
struct Option {
  const v1::Measurement* measurement;
  double setup_seconds;

  double Total(double repeats) const {
    return setup_seconds + repeats * measurement->median_seconds();
  }
};

// From the simplest to the most involved.
std::vector<Option> OptionsOf(const Evidence& evidence, const Results& results) {
  const v1::Measurement* pinning = results.Of(v1::PHASE_SETUP);
  std::vector<Option> options;
  for (const v1::Measurement* m : results.Where(&v1::Measurement::has_strategy)) {
    const bool pins = pinning != nullptr && m->strategy() != v1::STRATEGY_PAGEABLE &&
                      Allows(evidence.spec.advise().framework(), v1::FIX_PIN);
    double setup = pins ? pinning->median_seconds() : 0;
    // Staging pins only its own ring.
    if (pinning != nullptr && m->strategy() == v1::STRATEGY_STAGED)
      setup = static_cast<double>(evidence.gpu.traits.staging_bytes) / pinning->bytes_per_second();
    // Sending ahead pins a second input.
    if (pins && m->strategy() == v1::STRATEGY_AHEAD)
      setup +=
          static_cast<double>(evidence.spec.advise().input_bytes()) / pinning->bytes_per_second();
    options.push_back({m, setup});
  }
  std::ranges::stable_sort(options, {}, [](const Option& option) {
    const v1::Strategy strategy = option.measurement->strategy();
    return std::pair(strategy != v1::STRATEGY_PAGEABLE, strategy != v1::STRATEGY_STAGED);
  });
  return options;
}

const Option& Cheapest(std::span<const Option> options, double repeats) {
  return *std::ranges::min_element(options, {},
                                   [&](const Option& option) { return option.Total(repeats); });
}

// The simplest option that is within 3% of the best.
const Option& Choose(const std::vector<Option>& options, double repeats) {
  const double best = Cheapest(options, repeats).Total(repeats);
  return *std::ranges::find_if(options, [&](const Option& option) {
    return option.Total(repeats) <= kWorthwhileGain * best;
  });
}

std::string SketchOf(const v1::AdviseSpec& spec, const v1::Measurement& m) {
  const Ways ways = {spec.input_bytes() > 0, spec.output_bytes() > 0};
  if (m.strategy() == v1::STRATEGY_AHEAD)
    return CodeSketchOf(v1::FIX_AHEAD, spec.framework(), ways);
  if (spec.framework() == v1::FRAMEWORK_CUDA)
    return CodeSketchOf(m, /*pin_first=*/spec.memory() == v1::MEMORY_PAGEABLE);
  if (m.strategy() == v1::STRATEGY_PAGEABLE) return "";
  if (m.strategy() == v1::STRATEGY_STAGED)
    return CodeSketchOf(v1::FIX_STAGE, spec.framework(), ways);
  if (m.strategy() == v1::STRATEGY_MAPPED) return MappedSketchOf(spec.framework());
  return m.has_streams() ? ChunkedSketchOf(spec.framework(), m.jobs(), m.streams())
                         : CodeSketchOf(v1::FIX_PIN, spec.framework(), ways);
}

std::string AdviceOf(const v1::AdviseSpec& spec, const v1::Measurement& m) {
  const auto how_to = [&](v1::Fix fix) {
    return InstructionFor(fix, spec.framework()) + ". " + ConditionOf(fix, spec.framework());
  };
  if (m.strategy() == v1::STRATEGY_AHEAD) return how_to(v1::FIX_AHEAD);
  if (spec.framework() != v1::FRAMEWORK_CUDA && m.strategy() == v1::STRATEGY_STAGED)
    return how_to(v1::FIX_STAGE);
  return HowTo(m);
}

void ExplainAssumptions(const v1::AdviseSpec& spec, const v1::Measurement& kernel,
                        Findings& findings) {
  const bool whole_floats =
      spec.input_bytes() % sizeof(float) == 0 && spec.output_bytes() % sizeof(float) == 0;
  findings
      .Add(
          "assumptions",
          "This assumes {}, data that starts in {} memory{}, and {} on the same buffers. The job "
          "{} be cut into independent chunks, and its kernel reads each input byte {}, in order. A "
          "synthetic kernel of {} stood in for yours{}.",
          TitleOf(spec.framework()), NameOf(spec.memory()),
          spec.fresh_output() ? " and comes back into fresh pages" : "",
          Counted(spec.repeats(), "run"), spec.splittable() ? "can" : "cannot",
          spec.reads() == 1 ? "once" : Counted(spec.reads(), "time"), TimeOf(kernel),
          whole_floats ? "" : ", with the sizes rounded up to a multiple of 4 bytes")
      .Advise(
          "Change these with --framework, --memory, --fresh-output, --loop, --repeats, --no-split "
          "and --reads; or let 'gpuferry diagnose' read them from your program.")
      .Value("kernel_seconds", kernel.median_seconds());
  ExplainCalibration(kernel, spec.kernel_seconds(), findings);
}

// "4.2% faster than" or "1.5 times as fast as". SpeedInWords would call a gain of 3% a tie.
std::string GainInWords(double speedup) {
  return speedup < 1.1 ? fmt::format("{:.1f}% faster than", (speedup - 1) * 100)
                       : SpeedInWords(speedup) + " as";
}

// Says from how many runs a strategy with more set-up would be advised instead.
void ExplainLongRun(const Option& chosen, const Option& later, double repeats, Findings& findings) {
  const v1::Measurement& m = *later.measurement;
  // Counted as Choose counts, so that the advice does change with that many runs.
  const double saving = chosen.measurement->median_seconds() - kWorthwhileGain * m.median_seconds();
  if (saving <= 0) return;
  const double cost = kWorthwhileGain * later.setup_seconds - chosen.setup_seconds;
  const double from = std::max(repeats + 1, std::ceil(cost / saving));
  findings
      .Add("break_even_repeats",
           "From {:.0f} runs on the same buffers, {} is better: {} a run after {} of pinning.",
           from, SettingOf(m), TimeOf(m), FormatSeconds(later.setup_seconds))
      .Subject(m, {"strategy", "jobs", "streams"})
      .Value("repeats", from);
}

}  // namespace

void ExplainAdvice(const Evidence& evidence, Findings& findings) {
  const v1::AdviseSpec& spec = evidence.spec.advise();
  const Results results = evidence.results();
  const std::vector<Option> options = OptionsOf(evidence, results);
  const v1::Measurement* kernel = results.Of(v1::PHASE_COMPUTE);
  if (options.empty() || kernel == nullptr) return;

  const auto repeats = static_cast<double>(spec.repeats());
  const Option& plain = options.front();
  const Option& chosen = Choose(options, repeats);
  const std::string runs = Counted(spec.repeats(), "run");
  const v1::Measurement& m = *chosen.measurement;
  const double speedup = plain.Total(repeats) / chosen.Total(repeats);
  const auto total = [&](const Option& option) { return FormatSeconds(option.Total(repeats)); };
  std::string message = fmt::format(
      "Keep plain copies from {} memory: {} for {}. With its set-up, no other strategy is clearly "
      "faster.",
      NameOf(spec.memory()), total(plain), runs);
  if (&chosen != &plain) {
    const double setup = chosen.setup_seconds;
    message = fmt::format(
        "Use {}: {} a run{}. For {} that is {} plain copies from {} memory ({} against {}).",
        SettingOf(m), TimeOf(m), setup > 0 ? " after " + FormatSeconds(setup) + " of pinning" : "",
        runs, GainInWords(speedup), NameOf(spec.memory()), total(chosen), total(plain));
  } else if (options.size() > 1) {
    const Option& next = Cheapest(std::span(options).subspan(1), repeats);
    message +=
        fmt::format(" The nearest, {}, takes {}.", SettingOf(*next.measurement), total(next));
  }
  findings.Add("advice", "{}", message)
      .Advise(AdviceOf(spec, m))
      .Subject(m, {"strategy", "jobs", "streams"})
      .Value("seconds", m.median_seconds())
      .Value("setup_seconds", chosen.setup_seconds)
      .Value("speedup", speedup)
      ->set_sketch(SketchOf(spec, m));
  ExplainLongRun(chosen, Choose(options, 1e12), repeats, findings);
  ExplainAssumptions(spec, *kernel, findings);
}

Answer AnswerAdvice(const GpuOutcome& gpu) {
  const v1::Finding* advice = gpu.First("advice");
  if (advice == nullptr) return {};
  const v1::AdviseSpec& spec = gpu.spec.advise();
  const v1::Measurement& chosen = *gpu.results.NamedBy(*advice);
  Answer answer{.values = {advice->values().begin(), advice->values().end()}};
  const std::string runs = Counted(spec.repeats(), "run");
  const bool pinned = spec.memory() == v1::MEMORY_PINNED;
  answer.sentences.push_back(
      chosen.strategy() == (pinned ? v1::STRATEGY_PINNED : v1::STRATEGY_PAGEABLE)
          ? fmt::format(
                "Keep plain copies from {} memory: {} a run. Nothing clearly beats that over {}.",
                NameOf(spec.memory()), TimeOf(chosen), runs)
          : fmt::format("Use {}: {} a run. Over {}, with set-up, that is {} plain {} copies.",
                        SettingOf(chosen), TimeOf(chosen), runs,
                        GainInWords(ValueOf(*advice, "speedup")), NameOf(spec.memory())));
  if (const v1::Finding* later = gpu.First("break_even_repeats")) {
    const double from = answer.values["break_even_repeats"] = ValueOf(*later, "repeats");
    answer.sentences.push_back(fmt::format("From {:.0f} runs on the same buffers, {} is better.",
                                           from, SubjectOf(*later, "strategy")));
  }
  return answer;
}

}  // namespace gpuferry
