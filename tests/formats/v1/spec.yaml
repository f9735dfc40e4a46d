games:
  - {name: SpaceInvaders, type: shooter}
  - Assault
sessions: [SpaceInvaders, Assault, SpaceInvaders]
