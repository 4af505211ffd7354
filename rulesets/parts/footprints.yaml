# From small objects to one squared outline for each building.
# It needs the level `patches`, and a model `cover` that knows the classes `building` and `ground`.
oboa: 1

params:
  least_area: 10        # of a building, in square metres
  least_dip: 0.1        # in the score, between two buildings
  neck: 0.8             # as a share of the narrower building's width

process:
  - classify: {level: patches, by: cover}
  - segment: {level: roofs, above: patches, method: same_class}
  - absorb: {level: roofs, only: ground, min_area: 5}       # specks in roofs would pass for necks

  # Buildings that touch are parted where the model is less sure, and then where their outline narrows.
  - segment:
      level: roofs
      only: building
      method: dips
      feature: score(cover, building)
      depth: least_dip
      min_area: least_area
  - segment: {level: roofs, only: building, method: necks, width_share: neck, min_area: least_area}
  - assign: {level: roofs, only: building, where: area < least_area, to: ground}

  - export: {level: roofs, only: building, to: traced.gpkg}
  - export: {level: roofs, only: building, to: buildings.gpkg, square: true, fill_holes: least_area}
