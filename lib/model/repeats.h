// Says once what several GPUs say alike, with a range wherever their figures differ.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace gpuferry {

// A finding, a row or a table of one GPU.
struct Statement {
  uint32_t gpu = 0;
  // Only statements with the same key are merged.
  std::string key;
  // A figure in these is a number with a unit or a decimal point, or a number that is a whole text.
  std::vector<std::string> texts;
  // Whether one GPU may make it several times, as about each of its peers.
  bool recurs = false;
};

struct Repeat {
  std::set<uint32_t> gpus;
  // Positions in the list of statements.
  std::vector<size_t> members;
  // With a range, such as "12.3-12.4 GB/s", for each figure that the members do not share.
  std::vector<std::string> texts;
};

// Merges statements that differ only in their figures, and in none by over 10% (for a percentage,
// 5 points). The result is in the order of each one's first member.
std::vector<Repeat> MergeRepeats(const std::vector<Statement>& statements);

// A sentence without its opening "GPU 3" or "GPU 3: ". In the first case it starts with a space.
std::string WithoutGpu(const std::string& sentence, uint32_t gpu);
// The reverse, for any number of GPUs: "GPU 3 is idle", "GPUs 0-7: each is idle".
std::string WithGpus(const std::string& rest, const std::set<uint32_t>& gpus);

}  // namespace gpuferry
