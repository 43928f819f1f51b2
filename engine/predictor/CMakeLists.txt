target_sources(etude_engine PRIVATE
  folder.c
  generate.c
  image_steps.c
  images.c
  predict.c
  predictor.c
  recycler.c
  rows.c
  serving.c
  texts.c
  weights.c
  workspace.c
)
