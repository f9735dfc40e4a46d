# The modes of Freeway, after CompoNet (Malagón et al., 2024). Add --switch first.
games:
  - {name: Freeway, mode: 0}
  - {name: Freeway, mode: 1}
  - {name: Freeway, mode: 2}
  - {name: Freeway, mode: 3}
  - {name: Freeway, mode: 4}
  - {name: Freeway, mode: 5}
  - {name: Freeway, mode: 6}
  - {name: Freeway, mode: 7}
cycles: 1
