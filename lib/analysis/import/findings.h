// What an import has to say beside its figures: one finding for each code, of bounded length.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gpuferry/v1/run.pb.h"

namespace gpuferry::import {

struct FindingKind {
  std::string_view code;
  v1::Severity severity;
  std::string_view advice = "";
};

inline constexpr FindingKind kImportFailed = {"import_failed", v1::SEVERITY_WARNING};
inline constexpr FindingKind kImportIncomplete = {
    "import_incomplete", v1::SEVERITY_WARNING,
    "Import the whole output, with standard error. If this is all of it, the program hung or "
    "died."};
inline constexpr FindingKind kImportLeftOut = {"import_left_out", v1::SEVERITY_INFO};
inline constexpr FindingKind kImportGpuAssumed = {"import_gpu_assumed", v1::SEVERITY_INFO};

class ImportFindings {
 public:
  // Adds a sentence to that code's message. The most severe kind gives the advice.
  void Add(const FindingKind& kind, const std::string& sentence);
  // Adds a name to the list that ends a sentence.
  void List(const FindingKind& kind, std::string_view opening, const std::string& name);

  std::vector<v1::Finding> All() const;

 private:
  // Keeps the first few distinct items, and counts the rest.
  struct Items {
    void Add(const std::string& item, size_t most);

    std::vector<std::string> kept;
    size_t others = 0;
  };
  struct Entry {
    FindingKind kind;
    Items sentences;
    std::vector<std::pair<std::string, Items>> lists;
  };
  Entry& EntryFor(const FindingKind& kind);

  std::vector<Entry> entries_;
};

// Adds a warning if the line reports a failure. Where the line stands does not matter, because
// standard error overtakes buffered output.
void NoteFailureIn(std::string_view line, size_t number, ImportFindings& findings);

// The same for a message that is known to report one. `place` starts the sentence.
void NoteFailure(std::string_view place, std::string_view message, ImportFindings& findings);

}  // namespace gpuferry::import
