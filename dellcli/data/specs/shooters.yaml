# Related games: a gun that moves along the bottom of the screen and fires upwards.
games: [SpaceInvaders, DemonAttack, Assault, Carnival, Phoenix]
sessions: [SpaceInvaders, DemonAttack, Assault, Carnival, Phoenix, SpaceInvaders]
