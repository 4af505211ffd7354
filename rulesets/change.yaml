# Which fields turned green, and which bare, between April and August, on a synthetic scene
# (see sample_data/crops/README.md).
oboa: 1

inputs:
  ndvi: ../sample_data/crops/ndvi.tif
  clouds: ../sample_data/crops/clouds.tif

layers:
  april: where(clouds_2024_04_15 == 0, ndvi_2024_04_15)
  august: where(clouds_2024_08_15 == 0, ndvi_2024_08_15)

classes:
  green: {color: "#4c9a2a"}
  bare: {color: "#d9c08c"}

process:
  # Each date gets a level with the same classes. Both are cut from both dates, so they share their borders.
  - segment: {level: before, mean_pixels: 100, layers: [april, august]}
  - assign: {level: before, where: mean(april) >= 0.45, to: green}
  - assign: {level: before, where: mean(april) < 0.45, to: bare}
  - segment: {level: after, below: before, mean_pixels: 80, layers: [april, august]}
  - assign: {level: after, where: mean(august) >= 0.45, to: green}
  - assign: {level: after, where: mean(august) < 0.45, to: bare}
  - change:
      before: before
      after: after
      mapping: {unclassified: }        # what a cloud hid on either date is not compared
      min_area: 5000
      to: [changes.gpkg, from_to.csv]
      fates: patches.gpkg
