"""The tools of a French hotel, which several frameworks run."""

from tests.recording.businesses.stage import call, logged


@logged
def chambres_libres(mois: str) -> dict:
    """Compte les chambres libres.

    Args:
        mois: Le mois du séjour.
    """
    return {"libres": 3, "categorie": "vue-jardin", "errors": []}


@logged
def commander_taxi(heure: str) -> str:
    """Commande un taxi.

    Args:
        heure: L'heure du départ.
    """
    raise TimeoutError("la centrale ne répond pas")


@logged(failed=lambda result: result["status"] == "failed")
def reserver_spa(soin: str) -> dict:
    """Réserve un soin.

    Args:
        soin: Le nom du soin.
    """
    return {"status": "failed", "motif": "cabine en travaux"}


TOOLS = [chambres_libres, commander_taxi, reserver_spa]
CHAMBRES = call("chambres_libres", mois="2027-05")
TAXI = call("commander_taxi", heure="07h45")
MASSAGE = call("reserver_spa", soin="pierres-chaudes")
