// Where in the program something happened: its operator, range and source line.
#pragma once

#include <vector>

#include "lib/analysis/trace/trace.h"

namespace gpuferry::trace {

// Some time to be put down to whatever a thread was in at one moment.
struct Charge {
  Nanos moment = 0;
  Nanos time = 0;
  uint32_t thread = 0;
};

struct Site {
  // Such as `aten::to at train.py(17): step`.
  std::string text;
  // Of all the charges' time.
  double share = 0;
};

class SiteFinder {
 public:
  // It sorts the trace's ranges.
  explicit SiteFinder(Trace& trace);

  // The sites that the trace names, the costliest first.
  std::vector<Site> SitesOf(std::vector<Charge> charges) const;

 private:
  const Trace& trace_;
};

// A name from a trace as valid text of a readable length, and demangled.
std::string ShortName(const std::string& name);

}  // namespace gpuferry::trace
