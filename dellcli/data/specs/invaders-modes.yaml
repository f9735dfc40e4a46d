# The ten modes of SpaceInvaders that CompoNet learns in turn (Malagón et al., 2024). Add --switch first.
games:
  - {name: SpaceInvaders, mode: 0}
  - {name: SpaceInvaders, mode: 1}
  - {name: SpaceInvaders, mode: 2}
  - {name: SpaceInvaders, mode: 3}
  - {name: SpaceInvaders, mode: 4}
  - {name: SpaceInvaders, mode: 5}
  - {name: SpaceInvaders, mode: 6}
  - {name: SpaceInvaders, mode: 7}
  - {name: SpaceInvaders, mode: 8}
  - {name: SpaceInvaders, mode: 9}
cycles: 1
