# A forest map to hand over: learnt from plots, corrected, clipped to an estate, at 1 ha, and printed.
#
#     oboa run rulesets/forest_map.yaml --out out
#
# The scene is synthetic (see sample_data/forest/README.md).
oboa: 1

inputs:
  image: ../sample_data/forest/image.tif
  elevation: ../sample_data/forest/dem.tif
  plots: ../sample_data/forest/plots.geojson
  estate: ../sample_data/forest/estate.geojson
  corrections: ../sample_data/forest/corrections.geojson

extent: estate

params:
  least_area: 10000                               # the minimum mapping unit, in square metres

layers:
  flat: c_correction(image, elevation)            # the bands as on level ground

classes:                                          # the plots name them; this only colours them
  pure_beech:      {color: "#2f7d46"}
  mixed_beech:     {color: "#86bf7a"}
  pure_hornbeam:   {color: "#e08f3c"}
  mixed_hornbeam:  {color: "#f3d489"}
  mixed_alder:     {color: "#6aaed6"}
  mixed_broadleaf: {color: "#b995c9"}
  replantation:    {color: "#e3f0a6"}
  road:            {color: "#a63a32"}

process:
  - segment: {level: stands, layers: tones(flat), mean_pixels: 6}
  - train: {model: types, level: stands, samples: plots, layers: flat}
  - classify: {level: stands, by: types}
  - absorb: {level: stands, min_area: least_area}
  - edit: {level: stands, source: corrections, to: corrections.csv}

  - export:
      level: stands
      to: forest.gpkg
      dissolve: true
      smooth: 30
      min_area: least_area                        # again, since corrections, the clip and the curves change areas
      areas: areas.csv
  - export: {level: stands, to: forest.tif}
  - export:
      level: stands
      to: forest.pdf
      dissolve: true
      smooth: 30
      min_area: least_area
      page: A3 landscape
      title: Forest types of the estate
      hillshade: elevation
      boundary: estate
      captions:
        pure_beech: Beech
        mixed_beech: Mixed, with beech
        pure_hornbeam: Hornbeam
        mixed_hornbeam: Mixed, with hornbeam
        mixed_alder: Mixed, with alder
        mixed_broadleaf: Other broadleaves
        replantation: Replanted
        road: Road
        estate: Estate boundary
      note: A synthetic scene. The minimum mapping unit is 1 ha.
