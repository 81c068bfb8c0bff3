#include "tests/support/golden.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace gpuferry {

void ExpectGoldenWords(const std::vector<v1::Finding>& findings) {
  std::string words;
  for (const v1::Finding& finding : findings) {
    words += finding.code() + ": " + finding.message() + "\n";
    if (!finding.advice().empty()) words += "  -> " + finding.advice() + "\n";
  }
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  const std::string path =
      std::string(GOLDEN_FOLDER) + "/" + test.test_suite_name() + "." + test.name() + ".txt";
  if (std::getenv("GPUFERRY_UPDATE_GOLDEN") != nullptr) std::ofstream(path) << words;
  std::ostringstream golden;
  golden << std::ifstream(path).rdbuf();
  EXPECT_EQ(words, golden.str()) << "if that is meant, run with GPUFERRY_UPDATE_GOLDEN=1";
}

}  // namespace gpuferry
