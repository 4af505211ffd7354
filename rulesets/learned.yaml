# Land cover of Raleigh, North Carolina, learnt from ten samples a class.
#
#     oboa run rulesets/learned.yaml --out out
#
# The first three steps are those that `oboa learn` writes for any image and samples.
oboa: 1

inputs:
  image: ../sample_data/raleigh/landsat7_2000.tif
  samples: ../sample_data/raleigh/samples.geojson
  # Only to check the map by. It is four years older than the image, so some "errors" are real change.
  land_cover:
    path: ../sample_data/raleigh/land_cover_1996.tif
    legend: {1: developed, 2: herbaceous, 3: herbaceous, 4: shrubland, 5: forest, 6: water, 7: developed}

layers:
  # A baseline to beat: a random forest, pixel by pixel, from the same samples.
  per_pixel: random_forest(samples, image)

process:
  # tones() makes every band count alike, and fills the wide gaps of swir2 from the other bands.
  - segment: {level: patches, layers: tones(image), mean_pixels: 3, shape: 0.25}
  - train: {model: cover, level: patches, samples: samples}
  - classify: {level: patches, by: cover}

  # Both assessments leave the samples out.
  - assess: {level: patches, reference: land_cover}
  - assess: {layer: per_pixel, reference: land_cover}

  # Further samples help most where this is high.
  - export: {level: patches, to: uncertainty.tif, features: uncertainty(cover)}
  - export: {level: patches, to: land_cover.gpkg, dissolve: true}
