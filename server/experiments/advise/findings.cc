#include "server/experiments/advise/findings.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "lib/model/fixes.h"
#include "server/experiments/pipelines/strategy_advice.h"
#include "server/experiments/steps/fix_advice.h"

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
    return CodeSketchOf(m, spec.memory() == v1::MEMORY_PAGEABLE);
  if (m.strategy() == v1::STRATEGY_PAGEABLE) return "";
  if (m.strategy() == v1::STRATEGY_STAGED)
    return CodeSketchOf(v1::FIX_STAGE, spec.framework(), ways);
  if (m.strategy() == v1::STRATEGY_MAPPED) return MappedSketchOf(spec.framework());
  return m.has_streams() ? ChunkedSketchOf(spec.framework(), m.jobs(), m.streams())
                         : CodeSketchOf(v1::FIX_PIN, spec.framework(), ways);
}

std::string AdviceOf(const v1::AdviseSpec& spec, const v1::Measurement& m) {
  const auto how_to = [&](v1::Fix fix) {
    return CommandOf(fix, spec.framework()) + ". " + ConditionOf(fix, spec.framework());
  };
  if (m.strategy() == v1::STRATEGY_AHEAD) return how_to(v1::FIX_AHEAD);
  if (spec.framework() == v1::FRAMEWORK_CUDA) return HowTo(m);
  if (m.strategy() == v1::STRATEGY_STAGED) return how_to(v1::FIX_STAGE);
  if (m.strategy() == v1::STRATEGY_PAGEABLE) return "Keep the copies as they are.";
  return m.strategy() == v1::STRATEGY_PINNED ? CommandOf(v1::FIX_PIN, spec.framework()) + "."
                                             : HowTo(m);
}

void ExplainAssumptions(const v1::AdviseSpec& spec, const v1::Measurement& kernel,
                        Findings& findings) {
  const bool whole_floats =
      spec.input_bytes() % sizeof(float) == 0 && spec.output_bytes() % sizeof(float) == 0;
  findings
      .Add("assumptions",
           fmt::format(
               "This assumes {}, data that starts in {} memory{}, {} on the same buffers, a job "
               "that {} be cut into independent chunks, and a kernel that reads "
               "each input byte {}, in order; a synthetic kernel of {} stood in for yours{}.",
               TitleOf(spec.framework()), NameOf(spec.memory()),
               spec.fresh_output() ? " and comes back into fresh pages" : "",
               Counted(spec.repeats(), "run"), spec.splittable() ? "can" : "cannot",
               spec.reads() == 1 ? "once" : fmt::format("{} times", spec.reads()), TimeOf(kernel),
               whole_floats ? "" : ", with the sizes rounded up to a multiple of 4 bytes"))
      .Advise(
          "Change these with --framework, --memory, --fresh-output, --loop, --repeats, --no-split "
          "and --reads; or let 'gpuferry diagnose' read them from your program.")
      .Value("kernel_seconds", kernel.median_seconds());
  if (kernel.median_seconds() < 0.9 * spec.kernel_seconds()) {
    findings
        .Warn("calibration",
              fmt::format("The synthetic kernel takes only {}, and could not be lengthened to {}.",
                          TimeOf(kernel), FormatSeconds(spec.kernel_seconds())))
        .Advise("Beside your longer kernel, any strategy saves a smaller share of the time.");
  } else if (spec.kernel_seconds() > 0 && kernel.median_seconds() > 1.1 * spec.kernel_seconds()) {
    findings
        .Warn("calibration", fmt::format("The synthetic kernel takes {}, the nearest that it could "
                                         "get to {} while touching all the data.",
                                         TimeOf(kernel), FormatSeconds(spec.kernel_seconds())))
        .Advise(
            "Check --kernel, --in and --out; a kernel that touches only part of its input may gain "
            "more from mapped memory.");
  }
}

}  // namespace

std::string GainInWords(double speedup) {
  // RatioInWords would call the least gain that is worth advising a tie.
  return speedup < 1.1 ? fmt::format("{:.1f}% faster than", (speedup - 1) * 100)
                       : RatioInWords(1, speedup);
}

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
  std::string message = fmt::format(
      "Keep plain copies from {} memory: {} for {}, which no other strategy clearly beats once its "
      "set-up is counted.",
      NameOf(spec.memory()), FormatSeconds(plain.Total(repeats)), runs);
  if (&chosen == &plain && options.size() > 1) {
    const Option& next = Cheapest(std::span(options).subspan(1), repeats);
    message += fmt::format(" The nearest, {}, takes {}.", SettingOf(*next.measurement),
                           FormatSeconds(next.Total(repeats)));
  } else if (&chosen != &plain) {
    const std::string gain = GainInWords(plain.Total(repeats) / chosen.Total(repeats));
    message = fmt::format(
        "Use {}: {} a run{}, which for {} is {} plain copies from {} memory ({} against {}).",
        SettingOf(*chosen.measurement), TimeOf(*chosen.measurement),
        chosen.setup_seconds > 0
            ? fmt::format(" after {} of pinning", FormatSeconds(chosen.setup_seconds))
            : "",
        runs, gain, NameOf(spec.memory()), FormatSeconds(chosen.Total(repeats)),
        FormatSeconds(plain.Total(repeats)));
  }
  findings.Add("advice", message)
      .Advise(AdviceOf(spec, *chosen.measurement))
      .CodeSketch(SketchOf(spec, *chosen.measurement))
      .Subject(*chosen.measurement, {"strategy", "jobs", "streams"})
      .Value("seconds", chosen.measurement->median_seconds())
      .Value("setup_seconds", chosen.setup_seconds)
      .Value("speedup", plain.Total(repeats) / chosen.Total(repeats));

  const Option& in_the_long_run = Choose(options, 1e12);
  // Counted as Choose counts, so that the advice does change with that many runs.
  if (const double saving = chosen.measurement->median_seconds() -
                            kWorthwhileGain * in_the_long_run.measurement->median_seconds();
      saving > 0) {
    const double from = std::max(
        repeats + 1,
        std::ceil((kWorthwhileGain * in_the_long_run.setup_seconds - chosen.setup_seconds) /
                  saving));
    findings
        .Add(
            "break_even_repeats",
            fmt::format(
                "From {:.0f} runs on the same buffers, {} is better: {} a run after {} of pinning.",
                from, SettingOf(*in_the_long_run.measurement), TimeOf(*in_the_long_run.measurement),
                FormatSeconds(in_the_long_run.setup_seconds)))
        .Subject(*in_the_long_run.measurement, {"strategy", "jobs", "streams"})
        .Value("repeats", from);
  }
  ExplainAssumptions(spec, *kernel, findings);
}

}  // namespace gpuferry
