# yaml-language-server: $schema=scenes.schema.json
# One video of the bundled example. Give `photo` to use your own: the positions are relative to the body.
scenes:
  - output: ../videos/greeting.mp4
    size: 512
    timeline:
      - gesture: wave
      - reach: {left: [1.1, -1.5], units: body}
      - push: {joint: chest, force: [-250, 0]}
      - hold: 1
      - rest: all
