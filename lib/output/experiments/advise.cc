#include "lib/output/experiments/layout.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

void TabulateAdvise(const v1::Run& /*run*/, const v1::Measurement& m, Tables& tables) {
  if (m.has_phase()) return TabulatePhase("Each step alone", m, tables);
  TabulateStrategy("One run, without set-up", m, /*show_chunks=*/true, tables);
}

}  // namespace

extern const View kAdviseView = {.name = v1::EXPERIMENT_ADVISE, .tabulate = TabulateAdvise};

}  // namespace gpuferry::output
