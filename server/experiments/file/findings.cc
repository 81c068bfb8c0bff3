#include "server/experiments/file/findings.h"

#include <algorithm>

#include "lib/model/run.h"

namespace gpuferry {
namespace {

constexpr uint32_t kMostPassesConsidered = 10'000;
// Each number of passes is measured by itself, and the speed of reading a file can drift nearly
// this much in between.
constexpr double kLeastGrowth = 1.25;

// One strategy's time with its set-up, as a straight line in the number of passes.
struct Line {
  v1::Strategy strategy;
  double setup = 0;
  double first = 0;
  uint32_t first_passes = 1;
  double each_further = 0;

  double At(uint32_t passes) const {
    return setup + first + each_further * (static_cast<double>(passes) - first_passes);
  }
};

std::vector<Line> LinesOf(const Results& results) {
  std::vector<Line> lines;
  for (const Results& strategy : results.GroupedBy({"strategy"})) {
    const Results runs = strategy.Where(&v1::Measurement::has_iterations);
    if (runs.empty()) continue;
    const v1::Measurement* setup = strategy.Of(v1::PHASE_SETUP);
    Line& line = lines.emplace_back(Line{runs.front().strategy(),
                                         setup == nullptr ? 0 : setup->median_seconds(),
                                         runs.front().median_seconds(), runs.front().iterations()});
    // A difference within the noise is taken as no slope, since extrapolation would magnify it.
    if (runs.back().median_seconds() > kLeastGrowth * line.first)
      line.each_further = (runs.back().median_seconds() - line.first) /
                          (runs.back().iterations() - line.first_passes);
  }
  return lines;
}

const Line& BestAt(const std::vector<Line>& lines, uint32_t passes) {
  return *std::ranges::min_element(lines, {}, [&](const Line& line) { return line.At(passes); });
}

std::string HowToRead(v1::Strategy strategy) {
  if (strategy == v1::STRATEGY_CHUNKED)
    return "Read with several threads into a small ring of pinned buffers.";
  return strategy == v1::STRATEGY_REGISTERED
             ? "Map the file, and register the mapping with cudaHostRegisterReadOnly."
             : "Load the file into mapped write-combined memory.";
}

void ExplainPasses(const std::vector<Line>& lines, uint32_t measured, Findings& findings) {
  const Line& best = BestAt(lines, lines[0].first_passes);
  std::vector<std::string> slopes(lines.size());
  std::ranges::transform(lines, slopes.begin(), [](const Line& line) {
    return (line.each_further > 0 ? FormatSeconds(line.each_further) : "no measurable time") +
           " for " + NameOf(line.strategy);
  });
  // A strategy that leads for a while is not the answer if another was seen to overtake it.
  const Line& last = BestAt(lines, measured);
  for (uint32_t passes = lines[0].first_passes; passes <= kMostPassesConsidered; ++passes) {
    const Line& other = BestAt(lines, passes);
    // A line without a measured slope says nothing beyond the passes that were run.
    const bool sloped = other.each_further > 0 || best.each_further > 0;
    const bool overtakes = &last != &best ? &other == &last : &other != &best && sloped;
    if (!overtakes) continue;
    findings
        .Add("pass_crossover", "From {} passes{}, {} is fastest. An extra pass adds {}.", passes,
             passes > measured ? " (extrapolated)" : "", NameOf(other.strategy),
             ListInWords(slopes))
        .Subject("strategy", NameOf(other.strategy))
        .Value("passes", passes);
    return;
  }
  findings.Add("no_pass_crossover", "More passes do not change the winner. An extra pass adds {}.",
               ListInWords(slopes));
}

void ExplainSource(const Results& results, const v1::Measurement& timed, Findings& findings) {
  const bool cached = timed.cached_fraction() > 0.99;
  std::string message = "The timed runs read the file from the page cache, not from disk.";
  if (!timed.has_cached_fraction()) {
    message =
        "Linux does not say whether this file came from the page cache, since the daemon neither "
        "owns it nor may write it.";
  } else if (!cached) {
    message = fmt::format(
        "Only {} of the file was in the page cache, so the timed runs read it partly from disk.",
        Percent(timed.cached_fraction()));
  }
  const v1::Measurement* cold = results.Of(v1::PHASE_SEND);
  if (cold != nullptr)
    message += fmt::format(" The first read, with {} of it on disk, ran at {}.",
                           Percent(1 - cold->cached_fraction()), RateOf(*cold));
  FindingBuilder finding = findings.Add("file_source", "{}", message);
  if (timed.has_cached_fraction())
    finding.Subject("source", cached ? "cache" : "disk")
        .Value("cached_fraction", timed.cached_fraction());
  if (cold != nullptr) finding.Value("cold_bytes_per_second", cold->bytes_per_second());
}

}  // namespace

void ExplainFile(const Evidence& evidence, Findings& findings) {
  const Results results = evidence.results();
  const std::vector<Line> lines = LinesOf(results);
  if (lines.empty()) return;
  const Results timed = results.Where(&v1::Measurement::has_iterations);
  const uint32_t passes = lines[0].first_passes;
  const Line& best = BestAt(lines, passes);
  std::vector<std::string> others;
  for (const Line& line : lines) {
    if (&line != &best)
      others.push_back(fmt::format("{} for {} ({} of it set-up)", FormatSeconds(line.At(passes)),
                                   NameOf(line.strategy), FormatSeconds(line.setup)));
  }
  findings
      .Add("best_strategy", "For {} over {}, {} is fastest at {} with its set-up{}{}.",
           Counted(passes, "pass"), FormatBytes(timed.front().bytes()), NameOf(best.strategy),
           FormatSeconds(best.At(passes)), others.empty() ? "" : ", against ", ListInWords(others))
      .Advise(HowToRead(best.strategy) + (best.strategy == v1::STRATEGY_CHUNKED
                                              ? " Its memory does not grow with the file."
                                              : " This pins as much memory as the file has."))
      .Subject("strategy", NameOf(best.strategy))
      .Value("seconds", best.At(passes));
  if (timed.back().iterations() > passes && lines.size() > 1)
    ExplainPasses(lines, timed.back().iterations(), findings);
  ExplainSource(results, timed.front(), findings);
  if (const v1::Measurement* writing = results.Of(v1::PHASE_WRITE)) {
    findings
        .Add("file_output",
             "Writing the result to a file ran at {}. No strategy's time includes it.",
             RateOf(*writing))
        .Value("bytes_per_second", writing->bytes_per_second());
  }
}

Answer AnswerFile(const GpuOutcome& gpu) {
  const v1::Finding* best = gpu.First("best_strategy");
  if (best == nullptr) return {};
  const v1::Measurement& timed =
      *gpu.results.Where(&v1::Measurement::has_iterations).NamedBy(*best);
  const double seconds = ValueOf(*best, "seconds");
  const char* way = "Loading the whole file into mapped memory";
  if (timed.strategy() == v1::STRATEGY_CHUNKED) way = "Reading the file in chunks";
  if (timed.strategy() == v1::STRATEGY_REGISTERED) way = "Pinning the file where it lies";
  Answer answer{{fmt::format("{} is fastest, at {} for {} over {}.", way, FormatSeconds(seconds),
                             Counted(timed.iterations(), "pass"), FormatBytes(timed.bytes()))},
                {{"seconds", seconds}}};
  if (const v1::Finding* later = gpu.First("pass_crossover")) {
    const double passes = answer.values["crossover_passes"] = ValueOf(*later, "passes");
    answer.sentences.push_back(fmt::format("From about {:.0f} passes, {} is faster.", passes,
                                           SubjectOf(*later, "strategy")));
  }
  return answer;
}

}  // namespace gpuferry
