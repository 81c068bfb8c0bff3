#include "lib/model/health_summary.h"

#include "lib/base/text.h"
#include "lib/model/causes.h"
#include "lib/model/names.h"
#include "lib/model/times.h"

namespace gpuferry {

std::string HealthSummary(v1::Fitness fitness, bool simulated, std::string_view why,
                          std::string_view remedy) {
  std::string line =
      fmt::format("{}{}: {}", NameOf(fitness), simulated ? " (simulated)" : "", Printable(why));
  if (!remedy.empty() && line.size() + 2 + remedy.size() <= kMostSummaryBytes)
    return fmt::format("{}; {}", line, remedy);
  if (line.size() <= kMostSummaryBytes) return line;
  constexpr std::string_view kCut = "...";
  size_t end = kMostSummaryBytes - kCut.size();
  while ((line[end] & 0xc0) == 0x80) --end;  // Not within a UTF-8 sequence.
  return line.substr(0, end).append(kCut);
}

std::string FaultInWords(const v1::GpuHealth& unfit) {
  return fmt::format("GPU {} is unfit: {} since {}.", unfit.index(), SummaryOf(unfit.cause()).words,
                     FormatTime(unfit.spell().start_time()));
}

v1::Health UnknownHealth(std::string_view why) {
  v1::Health health;
  health.set_fitness(v1::FITNESS_UNKNOWN);
  health.set_summary(HealthSummary(v1::FITNESS_UNKNOWN, false, why));
  return health;
}

}  // namespace gpuferry
