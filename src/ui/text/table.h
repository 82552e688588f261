#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace inspan {

using Row = std::vector<std::string>;

// One line for each row, in aligned columns. Cells may hold anyone's text. With a `width`, lines
// are cut to it.
std::vector<std::string> render_table(std::vector<Row> rows, std::size_t width = 0);

}  // namespace inspan
