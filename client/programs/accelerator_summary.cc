#include "client/programs/accelerator_summary.h"

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry {
namespace {

using accelerator::Outcome;
using accelerator::Settings;
using accelerator::Tally;

std::string Words(Outcome outcome, const Settings& settings) {
  switch (outcome) {
    case Outcome::kSent:
      return "copies to the GPU";
    case Outcome::kReceived:
      return "copies from the GPU";
    case Outcome::kMemcpy:
      return "memcpy to or from pinned memory";
    case Outcome::kSmall:
      return "smaller than " + FormatBytes(settings.min_bytes());
    case Outcome::kPinned:
      return "already pinned";
    case Outcome::kManaged:
      return "of managed memory";
    case Outcome::kNotHostAndGpu:
      return "not between the host and a GPU";
    case Outcome::kNarrowRows:
      return "2D with narrow rows";
    case Outcome::kOneThread:
      return "in a process whose share is one CPU";
    case Outcome::kUnusual:
      return "of CUDA arrays, partly pinned, or invalid";
    case Outcome::kOtherContext:
      return "of another GPU or context than the buffers'";
    case Outcome::kCapture:
      return "captured in a graph";
    case Outcome::kBusyStream:
      return "queued on a busy stream";
    case Outcome::kAsynchronous:
      return "batched receives, which the driver runs in the background";
    case Outcome::kNoBuffers:
      return "made when the accelerator could not pin its buffers";
    default:
      return "handed back, after a failure or a wait for the buffers";
  }
}

struct Total {
  uint64_t calls = 0;
  uint64_t bytes = 0;
  uint64_t nanoseconds = 0;

  std::string Rate() const {
    return FormatRate(1e9 * static_cast<double>(bytes) / static_cast<double>(nanoseconds));
  }
};

Total Sum(const Tally& tally, std::initializer_list<Outcome> outcomes) {
  Total total;
  for (const Outcome outcome : outcomes) {
    total.calls += tally.Of(outcome).calls;
    total.bytes += tally.Of(outcome).bytes;
    total.nanoseconds += tally.Of(outcome).nanoseconds;
  }
  return total;
}

std::string Amount(const Total& total, std::string_view one, std::string_view several) {
  return fmt::format("{} {} ({} at {})", FormatCount(total.calls), total.calls == 1 ? one : several,
                     FormatBytes(total.bytes), total.Rate());
}

std::string WhyNothing(const Tally& tally, const Settings& settings) {
  if (!settings.on()) return fmt::format("{} is 0", accelerator::kOn.name);
  if (!tally.library_loaded)
    return "the program did not load the accelerator, as a static or setuid one does not";
  if (!tally.driver_seen)
    return "no process used CUDA. If a container, sudo or a scheduler starts it, run this inside";
  const auto most = std::ranges::max_element(
      &tally.Of(Outcome::kSmall) + 1, tally.rows.data() + tally.rows.size(), {},
      [](const Tally::Row& row) { return row.bytes.load(); });
  if (most->calls == 0)
    return fmt::format("it made no copy of {} or more", FormatBytes(settings.min_bytes()));
  const auto outcome = static_cast<Outcome>(most - tally.rows.data());
  return "its large copies were mostly " + Words(outcome, settings);
}

}  // namespace

std::string SummaryLine(const Tally& tally, const Settings& settings) {
  std::vector<std::string> parts;
  if (const Total copies = Sum(tally, {Outcome::kSent, Outcome::kReceived}); copies.calls > 0)
    parts.push_back(Amount(copies, "copy", "copies"));
  if (const Total spread = Sum(tally, {Outcome::kMemcpy}); spread.calls > 0)
    parts.push_back(Amount(spread, "memcpy call", "memcpy calls"));
  return parts.empty() ? "nothing was sped up: " + WhyNothing(tally, settings)
                       : "sped up " + ListInWords(parts);
}

output::Grid SummaryGrid(const Tally& tally, const Settings& settings) {
  output::Grid grid{.columns = {{""},
                                {"kind"},
                                {"calls", output::Align::kRight},
                                {"size", output::Align::kRight},
                                {"rate", output::Align::kRight}}};
  if (const unsigned threads = tally.threads)
    grid.title = fmt::format("With {} in a process", Counted(threads, "thread"));
  for (size_t i = 0; i < tally.rows.size(); ++i) {
    const auto outcome = static_cast<Outcome>(i);
    const Total total = Sum(tally, {outcome});
    const bool taken = outcome < Outcome::kSmall;
    if (total.calls == 0) continue;
    grid.rows.push_back({taken ? "sped up" : "left alone", Words(outcome, settings),
                         FormatCount(total.calls), FormatBytes(total.bytes),
                         taken ? total.Rate() : ""});
  }
  return grid;
}

}  // namespace gpuferry
