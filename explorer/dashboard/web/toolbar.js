export function render({model, view}) {
  acceptDownloads(model)
  if (innerWidth < 600) model.send_msg("narrow")
  const act = (text, label, action) => button(text, label, () => model.send_msg(action))
  const group = (name, ...buttons) => element("span", {className: "group"}, buttons.length ? name : "", ...buttons)

  const sheet = element("pre", {hidden: true, tabIndex: 0})
  const texts = {
    equations: () => model.equations,
    link: () => `${model.owns_url ? location.origin + location.pathname : "http://127.0.0.1:5006/app"}?${model.recipe.query}`,
    Python: () => model.recipe.python,
    command: () => model.recipe.command,
  }
  let open = null
  function fill() {
    sheet.hidden = open === null
    const lacksFiles = open === "link" && model.recipe.files
    sheet.textContent = open ? texts[open]() + (lacksFiles ? `\nA link cannot carry ${model.recipe.files}. Save the result instead.` : "") : ""
    for (const [name, opener] of Object.entries(openers)) opener.ariaExpanded = String(name === open)
  }
  function toggle(name) {
    open = open === name ? null : name
    // The text is shown as well, since a page that is not served securely has no clipboard.
    if (open && name !== "equations") navigator.clipboard?.writeText(texts[name]()).catch(() => {})
    fill()
  }
  const openers = {equations: button("Equations", "Equations", () => toggle("equations"))}
  for (const name of ["link", "Python", "command"]) openers[name] = button(name, `Copy the ${name}`, () => toggle(name))

  let timer
  follow(model, ["recipe"], () => {
    fill()
    if (!model.owns_url) return
    clearTimeout(timer)  // browsers limit how often the address may change
    timer = setTimeout(() => {
      const kept = [...new URLSearchParams(location.search)].filter(([key]) => key === "embed" || key === "theme")
      const extra = kept.length ? `&${new URLSearchParams(kept)}` : ""
      history.replaceState(null, "", `?${model.recipe.query}${extra}`)
    }, 150)
  })
  model.on("remove", () => clearTimeout(timer))

  const pin = act("Pin", "Pin the current curves", "pin")
  follow(model, ["pinned"], () => {
    pin.ariaPressed = String(model.pinned)
    pin.textContent = model.pinned ? "Unpin" : "Pin"
  })

  const doing = element("span"), bar = element("progress", {max: 1, ariaLabel: "Progress"})
  const run = act("Run", "Run", "run"), stop = act("Stop", "Stop", "stop")
  const status = element("span", {className: "status", role: "status"}, doing, bar, run, stop)
  follow(model, ["status"], () => {
    const {text = "", share = 0, action = ""} = model.status
    doing.textContent = text
    bar.value = share
    bar.hidden = stop.hidden = action !== "stop"
    run.hidden = action !== "run"
  })

  const lost = element("p", {className: "error", hidden: true}, "The server can no longer be reached. Reload the page, whose address holds your settings.")
  view.model.document?.on_event("connection_lost", () => {
    Object.assign(lost, {hidden: false, role: "alert"})
    status.remove()
  })

  const targets = element("span")
  follow(model, ["targets"], () =>
    targets.replaceChildren(group("Open in", ...model.targets.map((name) => act(name, `Open in ${name}`, `open ${name}`)))))

  const row = element("div", {className: "toolbar"},
    group("", pin, openers.equations),
    group("Copy", openers.link, openers.Python, openers.command),
    group("Save", act(".nc", "Save the result as netCDF", "save nc"), act(".csv", "Save its table as CSV", "save csv"),
      ...model.files.map((name) => act(name, `Save ${name}`, `save ${name}`))),
    targets,
  )
  return element("div", {}, row, sheet, status, lost)
}
