# yaml-language-server: $schema=scenes.schema.json
# Every photo in a folder, with every motion.
defaults: {size: 512}
motions:
  shove:
    - {at: 0.5, push: {joint: chest, force: [300, 0]}}
scenes:
  - photo: ../photos/*.jpg
    motion: [wave, clap, stretch, shove]
    output: ../videos/{photo}_{motion}.mp4
    poses: ../videos/{photo}_{motion}.csv
