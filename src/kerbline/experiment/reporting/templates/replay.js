const [UPLOAD, BACKHAUL] = [0, 2];
const INK = "#1c1c24";

function startReplay(root) {
  const [json, canvas, select, button, slider, output, key] =
    ["script", "canvas", "select", "button", "input", "output", ".key"].map((s) => root.querySelector(s));
  const data = JSON.parse(json.textContent);
  const pen = canvas.getContext("2d");
  const margin = 20;
  const scale = (canvas.width - 2 * margin) / data.side_m;
  const pixel = ([x, y]) => [margin + x * scale, canvas.height - margin - y * scale];
  let playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;

  function dot(place, radius, colour) {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(...pixel(place), radius, 0, 2 * Math.PI);
    pen.fill();
  }

  function link(from, to, width, colour) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: width });
    pen.beginPath();
    pen.moveTo(...pixel(from));
    pen.lineTo(...pixel(to));
    pen.stroke();
  }

  function symbol(text, place, size, colour) {
    Object.assign(pen, { fillStyle: colour, font: `${size}px sans-serif`, textAlign: "center", textBaseline: "middle" });
    pen.fillText(text, ...pixel(place));
  }

  function draw() {
    const frame = slider.valueAsNumber;
    const run = data.methods[select.selectedIndex];
    const uav = run.uav_xy_m[frame];
    const stages = [...run.stage[frame]].map(Number);
    const vehicles = data.x_m[frame].map((x, seat) => [x, data.y_m[frame][seat]]);
    pen.clearRect(0, 0, canvas.width, canvas.height);
    data.streets.forEach((place) => dot(place, 7, "#e9e9ef"));
    data.sites.forEach((place) => symbol("+", place, 30, "#9a9aa8"));
    vehicles.forEach((place, seat) => {
      const stage = data.stages[stages[seat]];
      if (stages[seat] === UPLOAD) link(place, uav, 3, stage.colour);
      if (stage) dot(place, 9, stage.colour);
    });
    const relaying = stages.includes(BACKHAUL);
    if (relaying) link(uav, data.rsu, 8, data.stages[BACKHAUL].colour);
    symbol("□", data.rsu, 72, relaying ? data.stages[BACKHAUL].colour : INK);
    symbol("▲", uav, 38, INK);
    output.textContent = `Time ${data.time_s[frame].toFixed(1)} s
      On time ${run.on_time[frame]}, late ${run.late[frame]}
      Energy ${run.energy_j[frame]} J of ${data.budget_j} J`;
    button.textContent = playing ? "Pause" : "Play";
  }

  function addKey(mark, colour, text) {
    const swatch = Object.assign(document.createElement("span"), { textContent: mark });
    swatch.style.color = colour;
    key.appendChild(document.createElement("li")).append(swatch, text);
  }

  addKey("▲", INK, "UAV");
  addKey("□", INK, "Roadside unit");
  addKey("+", "#9a9aa8", "Hovering site");
  data.stages.forEach((stage) => addKey("●", stage.colour, stage.label));
  addKey("—", data.stages[UPLOAD].colour, "Uplink");
  addKey("—", data.stages[BACKHAUL].colour, "Backhaul");
  data.methods.forEach((run) => select.add(new Option(run.name)));
  slider.max = data.time_s.length - 1;
  select.onchange = draw;
  slider.oninput = () => { playing = false; draw(); };
  button.onclick = () => { playing = !playing; draw(); };
  setInterval(() => {
    if (!playing) return;
    slider.value = (slider.valueAsNumber + 1) % data.time_s.length;
    draw();
  }, 100);
  draw();
}

document.querySelectorAll(".replay").forEach(startReplay);
