#pragma once

#include <string_view>

namespace inspan {

// Its policy keeps a browser from loading anything.
inline constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 960px; margin: 2em auto; padding: 0 1em; }
h1, dd { overflow-wrap: anywhere; }
h1 { margin-bottom: 0; }
h2 { font-size: 1.15em; margin: 1.6em 0 0; }
p { margin: 0.2em 0 0.6em; opacity: 0.8; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.2em 1em; }
dt { font-weight: 600; }
dd { margin: 0; font-family: ui-monospace, monospace; font-size: 0.9em; align-self: center; }
.tiles { display: grid; grid-template-columns: repeat(auto-fill, minmax(290px, 1fr)); }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-size: 0.9em; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2em 1.2em 0.2em 0; text-align: left; border-bottom: 1px solid #8884; }
text { font-size: 11px; fill: currentColor; }
.middle { text-anchor: middle; }
.end { text-anchor: end; }
.title { font-weight: 600; }
.complete { color: #2b7bba; }
.pruned { color: #999; }
.paused { color: #8f7ab8; }
.infeasible { color: #b0715a; }
.failed { color: #d1342f; }
.running, .waiting { color: #2a9d68; }
.best { color: #e68a00; }
circle, rect { fill: currentColor; fill-opacity: 0.75; }
rect { stroke: Canvas; stroke-width: 0.4; }
polyline { fill: none; stroke: currentColor; stroke-opacity: 0.55; }
polyline.grid { stroke-opacity: 0.12; }
polyline.best, polyline:not(.grid):hover { stroke-width: 2.5; stroke-opacity: 1; }
circle.best { fill-opacity: 1; stroke: Canvas; }
span { margin-right: 1em; }
rect.interval { color: #e68a00; fill-opacity: 0.25; }
.tall { max-height: 24em; overflow-y: auto; }
#trials td { white-space: nowrap; }
#trials th { position: sticky; top: 0; background: Canvas; white-space: nowrap; cursor: pointer; }
#trials button { font: inherit; color: inherit; background: none; border: 0; padding: 0; }
th[aria-sort=ascending]::after { content: " \25B2"; }
th[aria-sort=descending]::after { content: " \25BC"; }
.tools { display: flex; gap: 1em; align-items: center; opacity: 1; }
#filter { flex: 1; font: inherit; padding: 0.2em 0.5em; }
#parallel { user-select: none; }
#parallel polyline.pruned, #parallel polyline.paused { stroke-opacity: 0.25; }
#parallel polyline.faint.faint { stroke-opacity: 0.04; }
.upright line { stroke: currentColor; }
.upright text { paint-order: stroke; stroke: Canvas; stroke-width: 3px; }
rect.grip { fill-opacity: 0; stroke: none; cursor: crosshair; touch-action: none; }
rect.range { fill-opacity: 0.2; }
</style>
)";

}  // namespace inspan
