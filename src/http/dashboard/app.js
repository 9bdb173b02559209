// Sends the dashboard's forms to the API. Users' text only ever becomes text nodes.

const find = (selector, within = document) => within.querySelector(selector);
const modelPath = () => `/v1/models/${find("[data-model]").dataset.model}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function call(method, path, body, headers = {}) {
  const reply = await fetch(path, { method, headers, body: body instanceof File ? body : JSON.stringify(body) });
  const content = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(content.detail ?? reply.statusText);
  return content;
}

function planOf(form) {
  const engine = form.elements.engine.value;
  return engine ? { engine } : {};
}

// Only suggestions for the target. The server finds the header itself, from the target's name.
async function likelyNames(file) {
  const lines = (await file.slice(0, 1 << 16).text()).split(/\r\n?|\n/, 40).filter((line) => !line.startsWith("#"));
  const rows = lines.map((line) => line.split(/[,;\t|]/).map((cell) => cell.trim().replace(/^"|"$/g, "")).filter(Boolean));
  const words = (row) => row.filter((cell) => /\p{L}/u.test(cell)).length;
  return rows.reduce((best, row) => (words(row) > words(best) ? row : best), []);
}

function predictionRequest(form) {
  const cell = ({ value, dataset }) => (dataset.type === "number" && Number.isFinite(Number(value)) ? Number(value) : value);
  const inputs = [...form.querySelectorAll("[data-column]")];
  const row = Object.fromEntries(inputs.map((input) => [input.dataset.column, input.value.trim() ? cell(input) : null]));
  return { rows: [row], version: form.dataset.version && Number(form.dataset.version) };
}

function showCurl(form) {
  const key = localStorage.getItem("needs-key") ? ' -H "Authorization: Bearer $LEARND_API_KEY"' : "";
  const body = JSON.stringify(predictionRequest(form)).replaceAll("'", "'\\''");
  find(".curl", form).textContent = `curl ${location.origin}${modelPath()}/predict${key} -d '${body}'`;
}

function describe([target, prediction]) {
  const answer = prediction.label ?? prediction.value?.toLocaleString() ?? `no answer, because ${prediction.abstained}`;
  const likeliest = Object.entries(prediction.probabilities ?? {}).sort((a, b) => b[1] - a[1]).slice(0, 5);
  const bars = likeliest.flatMap(([label, probability]) => [
    element("span", {}, label),
    element("div", {}, element("i", { style: `width:${100 * probability}%` })),
    element("span", { className: "muted number" }, `${(100 * probability).toFixed(1)}%`),
  ]);
  return element("div", {}, element("h3", {}, `${target}: ${answer}`), element("div", { className: "bars" }, ...bars));
}

const actions = {
  async login(form) {
    await call("POST", "/ui/session", undefined, { Authorization: `Bearer ${form.elements.key.value.trim()}` });
    localStorage.setItem("needs-key", "yes");
    location.reload();
  },
  async create(form) {
    const { name, target, file } = form.elements;
    const path = `/v1/models/${encodeURIComponent(name.value)}`;
    await call("POST", "/v1/models", { name: name.value, targets: [target.value] });
    try {
      await call("POST", `${path}/samples/csv`, file.files[0]);
      await call("POST", `${path}/jobs`, planOf(form));
    } catch (error) {
      // The model was made a moment ago, and would be in the way of the next try.
      await call("DELETE", path);
      throw error;
    }
    location.assign(`/ui/models/${name.value}`);
  },
  async train(form) {
    await call("POST", `${modelPath()}/jobs`, planOf(form));
    location.assign(location.pathname);
  },
  async cancel(form) {
    await call("POST", `/v1/jobs/${form.closest("[data-job]").dataset.job}/cancel`);
  },
  async activate(form) {
    await call("PUT", `${modelPath()}/active`, { version: Number(form.elements.version.value) });
    location.assign(location.pathname);
  },
  async predict(form) {
    find("output", form).replaceChildren();
    const { predictions, warnings } = await call("POST", `${modelPath()}/predict`, predictionRequest(form));
    const notices = warnings.map(({ column, message }) => element("p", { className: "notice" }, `${column}: ${message}`));
    find("output", form).append(...Object.entries(predictions[0]).map(describe), ...notices);
  },
};

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const [button, alert] = [find("button", form), find(".error", form)];
  [button.disabled, alert.textContent] = [true, ""];
  await actions[form.dataset.action](form).catch((error) => (alert.textContent = error.message));
  button.disabled = false;
});

find(".drop input")?.addEventListener("change", async ({ target: { form, files: [file] } }) => {
  if (!file) return;
  const names = await likelyNames(file);
  find("datalist", form).replaceChildren(...names.map((value) => element("option", { value })));
  find(".drop strong", form).textContent = file.name;
  find(".drop span", form).textContent = `${file.size.toLocaleString()} bytes`;
  form.elements.target.placeholder = names.length ? `such as ${names.at(-1)}` : "";
  form.elements.name.value = file.name.split(".")[0].replace(/[^\w-]+/g, "-").replace(/^[-_]+/, "").slice(0, 64);
  find(".fields", form).hidden = false;
  form.elements.target.focus();
});

for (const form of document.querySelectorAll('[data-action="predict"]')) {
  form.addEventListener("input", () => showCurl(form));
  showCurl(form);
}

// The server holds each reply for a moment. The button stays in place, so that a click on it is not lost.
const job = find("[data-job]");
while (["queued", "running"].includes(job?.dataset.status)) {
  const reply = await fetch(`/ui/jobs/${job.dataset.job}`);
  const fresh = find("[data-job]", new DOMParser().parseFromString(await reply.text(), "text/html"));
  job.dataset.status = fresh?.dataset.status;
  if (!["queued", "running"].includes(job.dataset.status)) {
    location.reload();
    break;
  }
  for (const part of ["h3", "progress", "p.muted", "figure"]) find(part, job).replaceWith(find(part, fresh));
}
