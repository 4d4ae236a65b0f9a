const MOST_AWAY = 10  // boards that are kept while they are off the page

// One plot under its title, legend and download buttons.
class Card {
  constructor(name, collects, send) {
    this.title = element("h2")
    this.legend = element("span", {className: "legend"})
    this.note = element("p", {className: "help"})
    this.place = element("div", {className: "plot"})
    this.formats = ["SVG", "PDF", "PNG", "CSV"].map((kind) => button(kind, kind, () => send("save", kind.toLowerCase(), name)))
    this.collect = button("+ Figure", "", () => send("collect", name))
    this.collect.hidden = !collects
    const header = element("div", {className: "plot-header"},
      element("div", {className: "heading"}, this.title, this.legend),
      element("span", {className: "formats"}, ...this.formats, this.collect))
    this.root = element("div", {className: "card"}, header, this.note, this.place)
  }

  show(heading) {
    if (this.shown === (this.shown = JSON.stringify(heading))) return
    const {title, legend, note} = heading
    this.title.textContent = title
    this.note.textContent = note
    this.collect.title = this.collect.ariaLabel = `Add ${title} to your figure`
    for (const format of this.formats) format.title = format.ariaLabel = `Download ${title} as ${format.textContent}`
    this.legend.replaceChildren(...legend.map(([label, colour, shape]) =>
      element("span", {}, element("i", {className: shape, style: `color: ${colour}`}), label)))
  }
}

// It outlives its model, which Panel makes anew each time that a lab's tab is opened.
class Board {
  constructor(columns) {
    this.cards = new Map()
    this.pickers = new Map()
    this.moves = 0
    this.columns = columns.map((names) => ({names, root: element("div", {className: "column"})}))
    this.detail = element("p", {className: "detail"})
    this.plots = element("div", {className: "columns"}, ...this.columns.map(({root}) => root))
    this.more = element("button", {type: "button", className: "more", hidden: true, onclick: () => this.send("more")}, "More plots")
    this.root = element("div", {}, element("div", {className: "pickers"}, this.detail), this.plots, this.more)
    this.screen = new Screen((name) => this.cards.get(name).place, {
      tap: (name, ...point) => this.send("tap", ...point, name),
      drag: (name, ...corners) => this.send("drag", ...corners, name),
    })
    new ResizeObserver(() => this.waiting && setTimeout(() => this.draw())).observe(this.root)
  }

  send(...words) {
    this.model.send_msg(words.join(" "))
  }

  draw() {
    // Bokeh measures a plot as it builds it, so that waits until the board is on the page.
    this.waiting = !this.screen.plots.size && !this.root.offsetWidth
    if (this.waiting || this.away || !this.model.shown) return
    const {drawings, pickers, moves, detail, folded, accent} = JSON.parse(this.model.shown)
    const series = drawings.flatMap((drawing) => drawing.series)
    for (const each of series) each.data ??= this.model.bulk[each.key]
    if (series.some(({data}) => !data)) return  // it is on its way

    this.root.style.setProperty("--accent", accent)
    this.more.hidden = !folded
    if (this.detail.textContent !== detail) this.detail.textContent = detail
    for (const picker of pickers) this.pickerOf(picker).show(picker, moves >= this.moves)
    for (const {name, heading} of drawings) this.cardOf(name).show(heading)
    for (const [name, card] of this.cards) card.root.hidden = !drawings.some((drawing) => drawing.name === name)
    this.screen.show(drawings)
  }

  pickerOf(picker) {
    const {name} = picker
    if (!this.pickers.has(name)) {
      const made = new Picker(picker, (index) => {
        made.answered = false
        this.model.value = [name, index, ++this.moves]
      })
      this.pickers.set(name, made)
      this.detail.before(made.root)
    }
    return this.pickers.get(name)
  }

  cardOf(name) {
    if (!this.cards.has(name)) {
      this.cards.set(name, new Card(name, this.model.collects, (...words) => this.send(...words)))
      const {names, root} = this.columns.find(({names}) => names.includes(name))
      const below = names.slice(names.indexOf(name) + 1).find((other) => this.cards.has(other))
      root.insertBefore(this.cards.get(name).root, this.cards.get(below)?.root ?? null)
    }
    return this.cards.get(name)
  }
}

const boards = new Map()

function putAway(key, board) {
  board.away = true
  for (const picker of board.pickers.values()) picker.pause()
  boards.delete(key)
  boards.set(key, board)
  for (const [oldKey, old] of [...boards].filter(([, each]) => each.away).slice(0, -MOST_AWAY)) {
    boards.delete(oldKey)
    old.screen.close()
  }
}

export function render({model, view}) {
  acceptDownloads(model)
  let board = boards.get(model.key)
  if (!board || !(board.away || board.view === view)) boards.set(model.key, board = new Board(model.columns))
  Object.assign(board, {model, view, away: false, moves: model.value[2] ?? 0})
  follow(model, ["stale"], () => board.plots.classList.toggle("stale", model.stale))
  model.on(["bulk", "shown", "after_render"], () => board.draw())
  model.on("remove", () => putAway(model.key, board))
  return board.root
}
