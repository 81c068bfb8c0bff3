// The measurements of many runs as one flat table, written run by run.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "gpuferry/v1/run.pb.h"

namespace gpuferry::output {

class TidyTable {
 public:
  enum class Syntax { kCsv, kJsonLines, kJson };

  // `label_keys` are those of every run that it will hold.
  TidyTable(Syntax syntax, const std::set<std::string>& label_keys);

  // The table is Start, each run's Rows, and End.
  std::string Start() const;
  // `file` is where the run was read from, if anywhere. `first` says that no row came before.
  std::string Rows(const v1::Run& run, const std::string& file, bool first) const;
  std::string End() const;

 private:
  struct Field {
    std::string name;
    bool is_text = false;
  };
  class Cells;

  void AddMeasurement(const v1::Measurement& measurement, Cells& cells) const;
  void AddContext(const v1::Run& run, const std::string& file, const v1::Measurement& measurement,
                  Cells& cells) const;

  const Syntax syntax_;
  const std::set<std::string> label_keys_;
  std::vector<Field> fields_;
};

}  // namespace gpuferry::output
