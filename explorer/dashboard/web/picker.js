const PLAY_EVERY = 350  // milliseconds

// A slider over the indices of the values on offer. `move` gets the index that the viewer chose.
class Picker {
  constructor({label, plays}, move) {
    this.value = element("b")
    this.slider = element("input", {type: "range", min: 0, ariaLabel: label, oninput: () => move(this.slider.valueAsNumber)})
    this.root = element("div", {className: "picker"}, element("span", {}, `${label}: `, this.value), this.slider)
    if (!plays) return
    const moveTo = (index) => {
      this.slider.value = index
      this.slider.oninput()
    }
    const advance = () => this.answered && moveTo((this.slider.valueAsNumber + 1) % (Number(this.slider.max) + 1))
    this.play = button("", "Play", () => this.timer ? this.pause() : this.setTimer(setInterval(advance, PLAY_EVERY)))
    this.play.className = "play"
    this.root.prepend(this.play)
    for (const [text, by] of [["Back", -1], ["Next", 1]])
      this.root.append(button(text, text, () => moveTo(this.slider.valueAsNumber + by)))
  }

  // During a drag the slider is ahead of the server, so it is moved only once its last move has been `answered`.
  show({count, index, text}, answered) {
    this.answered = answered
    if (this.slider.max !== String(count - 1)) this.slider.max = count - 1
    if (answered) this.slider.value = index
    if (this.value.textContent !== text) this.value.textContent = this.slider.ariaValueText = text
  }

  pause() {
    if (this.timer) this.setTimer(null)
  }

  setTimer(timer) {
    clearInterval(this.timer)
    this.timer = timer
    this.play.title = this.play.ariaLabel = timer ? "Pause" : "Play"
  }
}
