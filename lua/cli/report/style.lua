---The page's style sheet. Its controls work through :has(), so the page needs no script.
local style = {}

---For the light theme and the dark one. Past these, colours repeat with dashes.
local COLOURS = {
  { "#2563c9", "#6ea8fe" },
  { "#d9660b", "#ffa657" },
  { "#13875f", "#4cd3a0" },
  { "#b5379a", "#f08ad8" },
  { "#7a5c12", "#e3cf62" },
  { "#0f93ad", "#6fe0f2" },
  { "#cc2f3c", "#ff7f86" },
  { "#6547d0", "#b3a0ff" },
}
local DASHES = { "none", "7 4", "1 4" }

---@param number integer Of a line, from 1.
---@return string light
---@return string dark
---@return string dashes
function style.stroke(number)
  local colour = COLOURS[(number - 1) % #COLOURS + 1]
  return colour[1], colour[2], DASHES[(number - 1) // #COLOURS % #DASHES + 1]
end

local BASE = [[
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b2230; --faint: #5d6778;
  --rule: #e3e6ec; --alert: #b3202c; --differs: #fff6dc; }
@media (prefers-color-scheme: dark) {
  :root { --page: #11151c; --card: #1a2029; --ink: #e5e9f0; --faint: #9aa5b6; --rule: #2c3442;
    --alert: #ff8f96; --differs: #322d1b; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 24px; max-width: 1440px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 24px; }
h2 { display: inline; font-size: 17px; }
summary { margin: 24px 0 10px; cursor: pointer; }
small, footer { color: var(--faint); font-size: 12px; font-weight: normal; }
footer { margin-top: 28px; }
nav { position: sticky; top: 0; z-index: 1; display: flex; flex-wrap: wrap; gap: 6px 18px;
  padding: 10px 0; background: var(--page); border-bottom: 1px solid var(--rule); }
nav label { cursor: pointer; }
nav input { margin: 0 6px 0 0; vertical-align: -2px; accent-color: var(--run, var(--faint)); }
nav .along { display: flex; gap: 14px; margin-left: auto; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(380px, 100%), 1fr));
  gap: 14px; }
figure, .sheet { margin: 0; background: var(--card); border: 1px solid var(--rule);
  border-radius: 8px; }
figure { padding: 12px 12px 6px; }
figcaption { font-weight: 600; }
figure p { margin: 0 0 4px; color: var(--alert); font-size: 12px; }
figure svg { display: block; width: 100%; }
text { fill: var(--faint); font-size: 11px; text-anchor: middle; }
text.y { text-anchor: end; dominant-baseline: middle; }
path { fill: none; stroke-linecap: round; stroke-linejoin: round; }
circle { fill: var(--run); }
.grid { stroke: var(--rule); }
.axis { stroke: var(--faint); opacity: .6; }
.line { stroke: var(--run); stroke-width: 1.7; stroke-dasharray: var(--dashes); }
.line:hover { stroke-width: 3; }
.band { fill: var(--run); fill-opacity: .16; stroke: var(--run); stroke-opacity: .4;
  stroke-width: .7; }
.non-finite { stroke: var(--run); stroke-width: 1.7; pointer-events: bounding-box; }
.key { width: 22px; height: 10px; margin-right: 6px; }
.key .line { stroke-width: 3; }
.sheet { width: fit-content; max-width: 100%; overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { min-width: 130px; max-width: 420px; padding: 6px 14px; text-align: right;
  vertical-align: top; }
th:first-child { min-width: 180px; text-align: left; }
tbody th { font-weight: normal; }
tbody tr { border-top: 1px solid var(--rule); }
.differs { background: var(--differs); }
.alert { color: var(--alert); font-weight: 600; }
figure .by-time, body:has(#time:checked) .by-step { display: none; }
body:has(#time:checked) .by-time { display: block; }
]]

local RUN = [[
.run-N { --run: LIGHT; --dashes: DASHES; }
@media (prefers-color-scheme: dark) { .run-N { --run: DARK; } }
body:has(#show-N:not(:checked)) main .run-N { display: none; }
]]

---@param runs integer How many there are.
---@return string
function style.sheet(runs)
  local parts = { BASE }
  for number = 1, runs do
    local light, dark, dashes = style.stroke(number)
    local values = { N = number, LIGHT = light, DARK = dark, DASHES = dashes }
    parts[#parts + 1] = RUN:gsub("%u+", values)
  end
  return table.concat(parts)
end

return style
