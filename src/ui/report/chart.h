#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Charts as SVG, with no script. All text that is passed in is escaped here.
namespace inspan {

std::string html_text(std::string_view text);
// `svgs` side by side, three to a row. Empty if that is.
std::string as_tiles(const std::string& svgs);

struct Tick {
  double value = 0;
  std::string label;
};

struct Axis {
  std::string title;
  double low = 0;
  double high = 1;
  bool log = false;
  std::vector<Tick> ticks;

  // From 0 to 1. What lies outside is put at the edge.
  double place(double value) const;
};

// Covers the finite `values`, with round ticks.
Axis numeric_axis(std::string title, std::span<const double> values, bool log);
// A label at each whole number from 0.
Axis labelled_axis(std::string title, std::span<const std::string> labels);

struct Spot {
  double x = 0;
  double y = 0;
};

// `style` is a class of the page, and `hint` is shown under the pointer.
class Chart {
 public:
  Chart(std::string_view name, Axis x, Axis y, double width, double height,
        double label_width = 64);

  void dot(Spot at, std::string_view style, std::string_view hint);
  void line(std::span<const Spot> spots, std::string_view style, std::string_view hint);
  void bar(Spot from, Spot to, std::string_view style, std::string_view hint);

  std::string svg() const { return body_ + "</svg>\n"; }

 private:
  Spot on_page(Spot at) const;
  void add(std::string_view tag, std::string_view attributes, std::string_view style,
           std::string_view hint);

  Axis x_;
  Axis y_;
  Spot corner_;  // of the plotted area, at the top left
  Spot size_;
  std::string body_;
};

}  // namespace inspan
