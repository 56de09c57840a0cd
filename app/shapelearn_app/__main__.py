from shapelearn_app.main import main

main()
