// A run as an HTML report, and the parts of it that other reports show too.
#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/run.pb.h"
#include "lib/output/document/chart.h"

namespace gpuferry::output {

// `node_html` comes after the findings.
std::string RunPage(const v1::Run& run, const std::string& node_html = "");

std::string HtmlEnvironment(const v1::Run& run);
std::string HtmlCharts(const std::vector<Chart>& charts);

}  // namespace gpuferry::output
