# The built-in gestures of the limbs but `wave`, as timelines.
# Positions are torso lengths from the pelvis: the shoulders are near (±0.35, -1).
# Hands are given as the right one: where its palm faces, and what is added to the forearm's direction, with x inwards,
# y down and z away from the camera.
point:
  timeline:
  - point: {point: [2.6, -1.4], units: body}
  - hold: 0.7
  - rest: [left]
clap:
  hands: {shape: open, palm: [1, 0, 0.3], fingers: [-0.3, -2, -0.5]}
  timeline:
  - path:
      left: [[0, 0.34, -0.68], [0.8, 0.34, -0.68], [1.0, 0.06, -0.72], [1.25, 0.3, -0.68], [1.45, 0.06, -0.72],
             [1.7, 0.3, -0.68], [1.9, 0.06, -0.72], [2.15, 0.3, -0.68], [2.35, 0.06, -0.72]]
      right: [[0, -0.34, -0.68], [0.8, -0.34, -0.68], [1.0, -0.06, -0.72], [1.25, -0.3, -0.68], [1.45, -0.06, -0.72],
              [1.7, -0.3, -0.68], [1.9, -0.06, -0.72], [2.15, -0.3, -0.68], [2.35, -0.06, -0.72]]
      units: body
  - rest: [left, right]
raise_hands:
  hands: {shape: open, palm: [0, 0, -1], fingers: [0, -0.5, 0]}
  timeline:
  - reach: {left: [0.72, -1.7], right: [-0.72, -1.7], units: body}
  - hold: 1.0
  - rest: [left, right]
shrug:
  hands: {shape: open, palm: [0, -1, -0.7], fingers: [-2, -0.2, -0.3]}
  timeline:
  - reach: {left: [0.85, -0.62], right: [-0.85, -0.62], units: body}
  - hold: 0.6
  - rest: [left, right]
stretch:
  hands: {shape: open, palm: [0, 0, -1], fingers: [0, 0, 0]}
  timeline:
  - reach: {left: [1.32, -1.0], right: [-1.32, -1.0], units: body}
  - reach: {left: [0.35, -1.98], right: [-0.35, -1.98], units: body}
  - path:
      left: [[0, 0.35, -1.98], [0.8, 0.85, -1.86], [2.0, -0.2, -1.98], [2.8, 0.35, -1.98]]
      right: [[0, -0.35, -1.98], [0.8, 0.2, -1.98], [2.0, -0.85, -1.86], [2.8, -0.35, -1.98]]
      units: body
  - rest: [left, right]
circles:
  hands: {shape: relaxed, palm: [0, 0, -1], fingers: [0, 0, 0]}
  timeline:
  - reach: {left: [1.0, -0.7], right: [-1.0, -0.7], units: body}
  - path:
      left: [[0, 1.0, -0.7], [0.3, 1.18, -0.82], [0.5, 1.25, -1.0], [0.7, 1.16, -1.22], [0.9, 1.0, -1.3], [1.1, 0.82, -1.2],
             [1.3, 0.75, -1.0], [1.5, 0.83, -0.8], [1.7, 1.0, -0.7], [1.9, 1.18, -0.82], [2.1, 1.25, -1.0], [2.3, 1.16, -1.22],
             [2.5, 1.0, -1.3], [2.7, 0.82, -1.2], [2.9, 0.75, -1.0], [3.1, 0.83, -0.8], [3.4, 1.0, -0.7]]
      right: [[0, -1.0, -0.7], [0.3, -1.18, -0.82], [0.5, -1.25, -1.0], [0.7, -1.16, -1.22], [0.9, -1.0, -1.3],
              [1.1, -0.82, -1.2], [1.3, -0.75, -1.0], [1.5, -0.83, -0.8], [1.7, -1.0, -0.7], [1.9, -1.18, -0.82],
              [2.1, -1.25, -1.0], [2.3, -1.16, -1.22], [2.5, -1.0, -1.3], [2.7, -0.82, -1.2], [2.9, -0.75, -1.0],
              [3.1, -0.83, -0.8], [3.4, -1.0, -0.7]]
      units: body
  - rest: [left, right]
# These need the full body.
kick:
  timeline:
  - path: {right_ankle: [[0, 0, 0], [0.5, -0.12, -0.4], [0.85, -0.95, -0.55], [1.25, -0.15, -0.3], [1.7, 0, 0]], units: offset}
  - hold: 0.4
side_step:
  timeline:
  - path: {left_ankle: [[0, 0, 0], [0.35, 0.2, -0.14], [0.7, 0.45, -0.08], [1.3, 0.45, -0.08], [1.65, 0.2, -0.12], [2.0, 0, 0]], units: offset}
  - hold: 0.4
jumping_jacks:
  hands: {shape: relaxed, palm: [0, 0, -1], fingers: [0, 0, 0]}
  timeline:
  - path:
      left_ankle: [[0, 0, 0], [0.9, 0.42, -0.08], [1.1, 0.42, -0.08], [2.0, 0, 0], [2.2, 0, 0], [3.1, 0.42, -0.08], [3.3, 0.42, -0.08], [4.2, 0, 0]]
      right_ankle: [[0, 0, 0], [0.9, -0.42, -0.08], [1.1, -0.42, -0.08], [2.0, 0, 0], [2.2, 0, 0], [3.1, -0.42, -0.08], [3.3, -0.42, -0.08], [4.2, 0, 0]]
      units: offset
  - {at: 0, reach: {left: [0.6, -1.9], right: [-0.6, -1.9], units: body}}
  - rest: [left, right]
  - reach: {left: [0.6, -1.9], right: [-0.6, -1.9], units: body}
  - rest: [left, right]
