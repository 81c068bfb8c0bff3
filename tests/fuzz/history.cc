// A damaged history, as a rescue reads it. Its log starts at the magic number of one.
#include <sys/mman.h>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/files.h"
#include "server/daemon/store/raw_rows.h"
#include "tests/fuzz/target.h"

namespace gpuferry {

namespace {

Fd InMemory(std::string_view bytes) {
  Fd file(memfd_create("history", 0));
  Require(WriteAll(file.get(), bytes).ok());
  return file;
}

}  // namespace

void Fuzz(const std::string& input) {
  const size_t log = std::min(input.find("\x37\x7F\x06"), input.size());
  Require(VisitRawRows(InMemory(input.substr(0, log)), InMemory(input.substr(log)),
                       [](const RawRow& row) {
                         const Blob* record =
                             row.columns.empty() ? nullptr : std::get_if<Blob>(&row.columns.back());
                         const auto upgraded = record == nullptr
                                                   ? std::nullopt
                                                   : UpgradedRecord<v1::Event>(record->bytes);
                         if (v1::Event event; upgraded) Require(ParseRecord(*upgraded, event));
                         return absl::OkStatus();
                       })
              .ok());
}

}  // namespace gpuferry
