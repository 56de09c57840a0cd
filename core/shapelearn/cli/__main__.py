from shapelearn.cli import main

main()
