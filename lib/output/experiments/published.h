// What public write-ups reported for the recipes, on older hardware. None of it is ours.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "lib/output/experiments/layout.h"

namespace gpuferry::output {

struct PublishedFigure {
  std::string_view name;
  std::string_view value;
  // The same figure from one GPU's part of a run. Empty if the run lacks it.
  std::function<Cell(const v1::Run& run, uint32_t gpu)> measured;
};

struct Published {
  // The write-up that the recipe repeats.
  std::string_view write_up;
  // Follows "Published for".
  std::string_view source;
  std::vector<PublishedFigure> figures;
};

// It has no figures for a recipe for which none were published, and may have no write-up.
const Published& PublishedFor(std::string_view recipe);

// A table of the published figures that the run has measured too.
void TabulatePublished(const v1::Run& run, Tables& tables);

}  // namespace gpuferry::output
